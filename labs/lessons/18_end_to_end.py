# %% [markdown]
"""
# Lab 18: End to end

**Someone opens a file and waits for a picture. What are they waiting for, and how do you prove that you have shortened it?**

This lab builds on lab 07 (fusion) and lab 11 (double buffering). Allow about three hours.

So far the data was on the card when the clock started. Real data starts in a file. In this lab you will write one small kernel, and then find that it hardly matters. The rest is a method: fix the contract, time every stage, try one idea at a time, check it over many sizes, and write down what happened, failures included.

The job comes from electron microscopy. A beam scans a specimen, and at each position a camera records a whole **frame** of where the electrons landed. A **mask** picks out part of the frame. Adding up that part gives one number for each position, and those numbers make an image, as if a detector of that shape had been fitted: a **virtual detector**.
"""

# %% tags=["parameters"]
backend = "auto"  # "gpu", "emulator", or "auto" to use a GPU if there is one
seed = 0  # makes the test inputs
card = "auto"  # to estimate times for: "H100", "H200", "A100", "RTX 4090", "T4", or None

# %% tags=["nbval-ignore-output"]
import numpy as np
from numba import cuda, uint32

from kernellab import TODO, Lab, ceil_div
from kernellab.course import EXACT, Array, Spec, Target

lab = Lab("18_end_to_end", backend=backend, seed=seed, card=card)

# %%
lab.picture("microscope")

# %% [markdown]
"""
## The contract

There are four stages. **Decode** each pixel, which the camera packs into 16 bits. **Bin** the frame, by adding each 2 × 2 square of pixels into one. **Mask** the bins, and **sum** those that are left.
"""

# %%
lab.picture("pixel")

# %%
# include: reference/end_to_end.py#spec

lab.show_spec(spec)

# %% [markdown]
"""
A spec for a whole path has to say more than one for a kernel, because there are more ways to seem fast.

- **Where the clock starts and stops.** From the first read until the last sum is on the host, by the host's own clock. This is called **wall time**.
- **What is already cached.** The operating system keeps files that were used lately in memory, in its **page cache**, and such a file is called **warm**. A run might start with nothing cached, or the file, or an index of it, or the data on the card, or a saved result. Each can be many times faster than the one before, so times from different states must never be compared. All of ours start with a warm file.
- **What counts as right.** Everything is an integer, so the result must match byte for byte. The largest possible sum, 65,536 × 4,095 × 8, fits in a `uint32`.
- **When to stop.** Every byte must be read, and every byte must be *uploaded*, or copied to the card. Each of those can be timed bare, with nothing else going on, and no program can beat the slower. Our target is 0.90 of that.

Put the contract in your own words now, before there is any code to be fond of. It opens your report.
"""

# %%
lab.write(
    "aim",
    """
    Turn 16,384 frames of 256 x 256 uint16 pixels into four virtual-detector images, byte for byte as
    the reference does. The clock runs from the first read of a warm file until the last sum is on the
    host. Stop at 0.90 of the speed of the slower of the bare read and the bare upload.
    """,
)

# %% [markdown]
"""
## The reference

Here is one frame of 2 × 2 pixels, which is one bin. They stand for 1, 20, 7 and, being faulty, 0.
"""

# %%
# include: reference/end_to_end.py#reference


reference(np.array([[[1, 0x2005], [0x4007, 0x8009]]], np.uint16), masks=np.array([[[1]], [[0]]], np.uint8))

# %% [markdown]
"""
## The floor

**Predict** the compulsory bytes for 16,384 frames of 256 × 256 pixels, and four masks.
"""

# %% tags=["nbval-ignore-output"]
lab.predict("bytes", 16384 * 256 * 256 * 2 + 4 * 128 * 128 + 16384 * 4 * 4)
lab.show_floor()

# %% [markdown]
"""
That is the floor for a *kernel*, whose data is in the card's own memory. Our data has further to go.
"""

# %%
lab.picture("path")

# %% [markdown]
"""
The card is joined to the host by a **bus**, called PCI Express. On the machine of our {{gpu}}, the bare upload takes {{ms bare upload}} ms, or {{gbs bare upload}} GB/s. The bare read takes {{ms bare read}} ms, with every core of the CPU at work. So the floor of the path is dozens of times that of the kernel.

## The naive path

The kernels are nothing new. `masked_sum` gives a block to each frame and detector.
"""

# %%
# include: kernels/end_to_end/_given.py

# %% [markdown]
"""
The host function is where the news is. A file may be larger than any memory, so it takes a **chunk** of frames at a time. It asks `lab` for whatever it needs of the system, so that every step can be checked and timed:

| Call | Does | Outside this course |
|---|---|---|
| `lab.allocate(shape, dtype)` | allocates on the card | `cuda.device_array` |
| `lab.allocate(..., place="pageable")` | allocates ordinary memory on the host | `np.empty` |
| `lab.read(file[a:b], staged)` | reads those frames, and returns when they are there | `os.preadv` |
| `raw.set(staged)` | uploads, and waits until that is done | the same, in CuPy |
| `lab.free(array)` | waits for the card, then frees | `del` |

`images` is on the host, but in a kind of memory that a kernel can write to across the bus. That is slow for each byte, but there are only a few bytes for a frame, and it saves a download. Pass 2 explains it.

The loop over the chunks is a function, `chunk_by_chunk`, which passes 1 and 2 use too. Each changes one of its last two arguments.
"""

# %%
# include: kernels/end_to_end/0_naive.py

# %% [markdown]
"""
It is right, and the model solution takes {{ms naive}} ms. Before you read on, guess what share of that is spent in the kernels.

A **timeline** answers. It has rows for the host and rows for the card, on one clock. The table gives each stage's median time (p50), the time that 95% of runs stay under (p95), and the worst. It also gives the time to the *first* result, when a viewer could begin to draw, and the peak of memory. Without a GPU, it is a recording of the model solution.

A timeline comes from runs of its own. A host is far less steady than a card, so its clock may differ from the time above by as much as a half. Trust its shape more than its last digits.
"""

# %% tags=["nbval-ignore-output"]
lab.timeline("naive", zoom_ms=60)

# %% [markdown]
"""
The kernels are a few percent of the wait. If they took no time at all, nobody would notice. The rest is reading and uploading, one after the other, while the card stands idle.

## Pass 1: fuse

We shall fuse the kernels all the same. It is what the course has taught you to do first, and it is worth seeing how little it buys. It does remove two arrays, each of which has to be allocated and freed.
"""

# %%
lab.picture("fuse")

# %% [markdown]
"""
**Predict** the bytes that the kernel stores for each pixel. The counted case has 4,200 frames of 8 × 8 pixels, and one detector. It stands for a file that fits in no memory, so in every pass your buffers together must hold fewer frames than that.
"""

# %%
lab.predict("fuse", 4 / 64)

# %%
# include: kernels/end_to_end/1_fuse.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Start from the loop of `masked_sum`. Where it reads `binned[frame, row, col]`, work that value out instead.
</details>
<details><summary>Hint 2</summary>

Which four pixels of the frame make the bin at a given row and column? Decode each *before* you add: they may have different gains.
</details>

### A change counts only when it is still right

Host code has its own favourite bugs, and they live at the edges of chunks. A **size sweep** compares the answer with the reference over a range of sizes. Choose them around every constant in your code: one frame, a chunk less one, a chunk, a chunk and one. The last size here is too large for the emulator, and runs only if you have a GPU.
"""

# %%
SIZES = [{"frames": n, "side": 4, "detectors": 1} for n in (1, 255, 256, 257, 1057)]
SIZES += [{"frames": 1100, "side": 256, "detectors": 2}]
lab.sweep("fuse", SIZES)

# %% [markdown]
"""
Then the experiment goes into the **ledger**, a plain file that outlives this notebook. You give the hypothesis, the prediction and the decision. The lab adds whether it matched the reference (its **parity**), and your times before and after. Without a GPU you have none, so the entry claims no speed-up, and the model solutions' times are shown under it for comparison. These cells come filled in, as examples. From now on, note your own prediction *before* you run a pass, and put it in place of ours.
"""

# %% tags=["nbval-ignore-output"]
lab.log(
    "fuse",
    hypothesis="One kernel in place of three saves two arrays and their traffic.",
    prediction="It saves under a tenth of the time, since the kernels and their arrays are that small a share.",
    keep=True,
)

# %% [markdown]
"""
The model solutions go from {{ms naive}} ms to {{ms fuse}} ms. That neither proves the prediction nor refutes it: a host's speed can wander by far more than a tenth from one minute to the next. The naive timeline is better evidence. Add up its kernels, `allocate` and `free`: fusing can save only a part of that.

## Pass 2: pinned memory

Look at the uploads in the naive timeline. They take several times as long as the bare upload. Why?

The card fetches data from the host by itself, with a **copy engine** that works while the SMs and the CPU do other things. But it needs physical addresses that will stay put, and the operating system may move ordinary, **pageable** memory at any moment, in *pages* of a few kilobytes. So the *driver*, the software that runs the card, first has a core copy your data, piece by piece, into a buffer of its own that is locked in place. Such memory is called **pinned**.

If you read the file straight into pinned memory, that extra copy goes. Kernels can reach pinned memory too, which is how ours writes to `images`. Outside this course you get it from `cuda.pinned_array` or `cupyx.empty_pinned`.
"""

# %%
lab.picture("pinned")

# %% [markdown]
"""
**Predict** the number of allocations for the counted case, which has 4,200 frames. And predict the gain, from the timeline.
"""

# %%
lab.predict("pinned", 2 * ceil_div(4200, 256))

# %%
# include: kernels/end_to_end/2_pinned.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

The loop and the kernel stay as they are. Which buffer has to change, and which argument of `chunk_by_chunk` decides where it lies?
</details>
<details><summary>Hint 2</summary>

Which kind of host memory can the copy engine read by itself?
</details>
"""

# %% tags=["nbval-ignore-output"]
lab.timeline("pinned", zoom_ms=100)

# %% [markdown]
"""
The uploads have shrunk as promised. And the model solution has gone from {{ms fuse}} ms to {{ms pinned}} ms: it is *slower*.

With only a total, you would conclude that pinned memory does not help, and undo it. The timeline shows that it did help, and that a new stage has swallowed the gain. To pin memory, the system must find, clear and lock every page, and tell the card where it is. We pay for that 64 times.

So keep the change for now, and say why.
"""

# %% tags=["nbval-ignore-output"]
lab.sweep("pinned", SIZES)
lab.log(
    "pinned",
    hypothesis="Reading into pinned memory spares the driver a copy.",
    prediction="The uploads fall to the bare upload's time, which is a third off the whole.",
    keep=True,
    reason="The uploads did fall. Pinning every chunk costs more than that saved, but has its own cure.",
)

# %% [markdown]
"""
## Pass 3: allocate once

Every chunk needs the same two buffers. Make them once and use them again. `lab.scratch` takes the same arguments as `lab.allocate`, but its arrays exist before the clock starts, like those of a program that keeps them from one file to the next.
"""

# %%
lab.picture("reuse")

# %% [markdown]
"""
That is not always convenient, so there are two more ways to the same end.

- A **memory pool** keeps what you free, and hands it out again without asking the driver. CuPy and PyTorch each have one, which is why `cp.empty` is cheap after its first call. Numba has none by default.
- The driver has a pool of its own for device memory, `cudaMallocAsync`. It is **stream-ordered**: freeing is queued behind the work that uses the array, so the host need not wait. Here that is `lab.allocate(..., pooled=True)` and `lab.free(..., pooled=True)`, and it would pass for `raw` too.

**Predict** the scratch memory, on the host and the card together, as a percentage of the counted case's file.
"""

# %%
lab.predict("reuse", 100 * 2 * 256 / 4200)

# %%
# include: kernels/end_to_end/3_reuse.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Both buffers must hold the largest chunk. One of them still needs its `place`.
</details>
<details><summary>Hint 2</summary>

Both sides of a read or an upload must have the same shape, and the last chunk may be short. A slice of a buffer copies nothing.
</details>
"""

# %% tags=["nbval-ignore-output"]
lab.sweep("reuse", SIZES)
lab.log(
    "reuse",
    hypothesis="Buffers that are made once need not be pinned again for each chunk.",
    prediction="Allocating and freeing vanish, and leave the read and the upload.",
    keep=True,
)
lab.timeline("reuse", zoom_ms=30)

# %% [markdown]
"""
Now the model solution takes {{ms reuse}} ms, and is {{speedup reuse / naive}} times as fast as the naive one. Allocating and freeing have left the timeline, and the read is nearly all that remains.

## Pass 4: overlap

The host and the card still take turns. They are separate machines, and could work at once.

A **stream** is a queue of work for the card. What is on one stream runs in order; what is on different streams may run at the same time. Until now, everything went to one default stream. An upload from pinned memory that is given a stream returns at once, as a launch does, and leaves the host free to read the next chunk.

But it must not read it into the buffer that is still being uploaded. This is lab 11's double buffering, one level up. Keep two **slots**, each with a `staged`, a `raw` and a stream, and take them in turn.

Before it refills a slot, the host must wait for that slot's upload, but need not wait for its kernel. An **event** is a marker in a stream, which *happens* when all the work before it is done. Put one between the upload and the launch, and wait for that.
"""

# %%
lab.picture("overlap")

# %% [markdown]
"""
| Call | Does |
|---|---|
| `stream = cuda.stream()` | makes a stream |
| `raw.set(staged, stream=stream)` | queues an upload |
| `kernel[grid, block, stream](...)` | queues a launch |
| `stream.synchronize()` | makes the host wait until that stream is empty |
| `event = cuda.event()` | makes an event |
| `event.record(stream)` | puts it at the end of the stream |
| `event.synchronize()` | makes the host wait until it has happened; at once, if it was never recorded |

**Predict** the percentage of the counted case's file that is read while an upload can be running. And from the last timeline, predict the *most* that this pass can gain.

The next pass will keep your loop and change how it reads. So the loop is handed a function, `read`: call that, and not `lab.read`.
"""

# %%
lab.predict("overlap", 100 * (4200 - 256) / 4200)

# %%
# include: kernels/end_to_end/4_overlap.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Give each buffer one more axis in front, for the slot. Which slot does a chunk take?
</details>
<details><summary>Hint 2</summary>

Wait for the slot's event *before* the read, and record it straight after the upload. When you next wait for it, it is a whole turn old. `raw` needs no wait: its upload and its kernel are on one stream.
</details>
<details><summary>Hint 3</summary>

If the overlap is 0%, see that `set` is given `stream=stream`. Without that it waits.
</details>
"""

# %% tags=["nbval-ignore-output"]
lab.sweep("overlap", SIZES)
lab.log(
    "overlap",
    hypothesis="With two slots, the card works on one chunk while the host reads the next.",
    prediction="The uploads and kernels are hidden, and only the read is left: about a tenth less.",
    keep=True,
)
lab.timeline("overlap", zoom_ms=30)

# %% [markdown]
"""
The card's work is now hidden behind the reads, and the stages add up to more than the clock shows. But there was little to win. Overlap can only hide the shorter stage behind the longer, and the longer is nearly all that there was. The line under the table says how much it hides. Expect about the time of the bare upload, which is {{ms bare upload}} ms in the recording.

So be wary of the totals. The model solution takes {{ms overlap}} ms, against {{ms reuse}} ms before. Overlap explains a gain of the time that it hides. Any further difference, either way, lies in the reads. Compare `read` in the two tables, and each timeline's clock with those totals, which come from other runs. On a busy host, the time of the reads wanders by more than this pass can save, so a total may show a large gain, or a loss. When a change is smaller than the noise, judge it by the stage that it was aimed at.

On some hosts this pass loses run after run, because it slows the reads down. The CPU has a cache too, and two slots take twice the room in it. Stages that run at once still share the machine.

## Pass 5: many readers

The row of reads is full from end to end. Reading a warm file is a copy from the page cache, done by the core that asks, and one core manages {{gbs overlap}} GB/s here. The bus could carry {{speedup bare upload / overlap}} times as much.

So use more cores. `lab.read(source, target, threads=16)` cuts a read into pieces, which that many host threads take in turn. Nothing else has to change: once a read is shorter than an upload, the two slots of pass 4 keep the bus busy.
"""

# %%
lab.picture("threads")

# %% [markdown]
"""
**Predict** the percentage of the file that each of 16 threads reads. And predict the time: which row of the timeline will be full now?
"""

# %%
lab.predict("threads", 100 / 16)

# %%
# include: kernels/end_to_end/5_threads.py

# %% [markdown]
"""
<details><summary>Hint 1</summary>

Your loop of pass 4 calls this function for each chunk, with the frames to read and the buffer to fill. The text above gives the new argument of `lab.read`.
</details>
<details><summary>Hint 2</summary>

If one thread still reads the whole file, see that your `slot_by_slot` calls the `read` that it is handed. Run its cell again after a change.
</details>
"""

# %% tags=["nbval-ignore-output"]
lab.sweep("threads", SIZES)
lab.log(
    "threads",
    hypothesis="Sixteen cores can read as fast as the bus can upload.",
    prediction="The time falls to about that of the bare upload.",
    keep=True,
)
lab.timeline("threads", zoom_ms=8)

# %% [markdown]
"""
The model solution takes {{ms threads}} ms, which is {{speedup threads / naive}} times as fast as the naive one, and {{speedup threads / the slower transfer}} of the slower bare transfer.

That is by far the largest gain of the lab. The target is 0.90, and whether this code meets it depends on the host. The timeline tells you which kind you have. If the bus has become the limit, as we predicted, the uploads follow each other without a gap, and the host waits for them. If it is still the row of reads that is full, the prediction has failed.

How could it fail, when the bare read takes {{ms bare read}} ms and the bare upload {{ms bare upload}} ms? Compare `read` in the table with the first of those. Each bare transfer had the host's memory to itself. Here every byte is read from that memory, written to it, and fetched from it again by the card, all at once. **A floor that is measured one stage at a time assumes that the stages share nothing.** On a host whose memory has bandwidth to spare, this code fills the bus, and meets the target. On one that is busy with other people's programs, the reads fall behind. Which kind made the recording, and which is yours?

Look too at the time to the first result. And see what pass 4 is worth *now*: without it, the read and the upload would add up. An idea that gains little may only be waiting for its turn.

One caution for your own programs. These threads run compiled code, and stay awake between reads. Python's own threads take turns to hold one lock, and would spend longer waking and queueing than a piece takes to read. With them, use pieces of several megabytes.

## Two ideas that fail

### One that is slower

**Managed memory** has one address that works on both sides. When the card touches a page that is on the host, it stops, and the driver moves the page; and the same on the way back. No upload has to be written, so it is tempting. Here it is with the naive path's kernels, and the buffers made once, as in pass 3.
"""

# %%
# include: kernels/end_to_end/6_managed.py

# %% tags=["nbval-ignore-output"]
lab.sweep("managed", SIZES)
lab.log(
    "managed",
    hypothesis="Managed memory removes the upload.",
    prediction="Faster than pass 3 by the time of the upload.",
    keep=False,
    reason="Every page moves to the card and back for each chunk, and each move stops the reader or a kernel.",
    before="reuse",
)
lab.timeline("managed", zoom_ms=60)

# %% [markdown]
"""
It takes {{ms managed}} ms, against {{ms reuse}} ms for pass 3. The upload has left the code but not the clock: it is now inside `decode_pixels`, the first kernel to touch the pages. Managed memory suits data that moves once and stays.

A rejected idea is worth as much as a kept one, if it is written down. In a month somebody, perhaps you, will have it again:
"""

# %%
lab.tried("Remove the upload by using managed memory")

# %% [markdown]
"""
### One that is wrong

A short last chunk is a nuisance, and the benchmark has none. This version leaves it out. On the benchmark it is right, and no slower.
"""


# %%
def make_buffers(chunk, side):
    staged = lab.scratch((chunk, side, side), np.uint16, place="pinned")
    raw = lab.scratch((chunk, side, side), np.uint16)
    decoded = lab.scratch((chunk, side, side), np.uint32)
    binned = lab.scratch((chunk, side // 2, side // 2), np.uint32)
    return staged, raw, decoded, binned


def whole_chunks_only(file, masks, images):
    frames, side, _ = file.shape
    chunk = min(256, frames)
    staged, raw, decoded, binned = make_buffers(chunk, side)
    for first in range(0, frames - chunk + 1, chunk):
        lab.read(file[first : first + chunk], staged)
        raw.set(staged)
        three_kernels(raw, decoded, binned, masks, images[first : first + chunk])


lab.sweep("whole chunks", SIZES, host=whole_chunks_only)

# %% tags=["nbval-ignore-output"]
lab.log(
    "whole chunks",
    hypothesis="Chunks of one size make the loop simpler.",
    prediction="The same results, in the same time.",
    keep=True,
)

# %% [markdown]
"""
We asked to keep it. The ledger rejects it and gives no speed-up, because a wrong program has no speed.

## Break it

This version queues its uploads on a stream, but has one slot and never waits. On a card it would often be right, whenever the bus happened to win.
"""


# %%
@lab.experiment("naive")
def never_waits(file, masks, images):
    frames, side, _ = file.shape
    staged, raw, decoded, binned = make_buffers(256, side)
    stream = cuda.stream()
    for first in range(0, frames, 256):
        count = min(256, frames - first)
        lab.read(file[first : first + count], staged[:count])
        raw[:count].set(staged[:count], stream=stream)
        three_kernels(raw[:count], decoded, binned[:count], masks, images[first : first + count])


# %% [markdown]
"""
`scratch1` is the first array that the function asked for, `staged`. Mend it with one line. Why is there no race on `raw`, although the kernels are on the default stream and the upload is not? Because the default stream and an ordinary stream wait for each other, which is safe, and is also the commonest reason why streams fail to overlap.

In your own pass 4, launch the kernel on the *other* slot's stream. Read the verdict, and put it back.

## The roofline

For the first time, the roofline is no help. A pass that is timed lies far below the roofs, because they are the card's, and the time goes outside the card. A ring lies much too high, because an estimate knows only what the kernels do. The table beneath has the roofs that matter here: the two bare transfers.
"""

# %% tags=["nbval-ignore-output"]
lab.roofline()

# %% [markdown]
"""
## Questions

**1.** The stages of `threads` add up to far more than the clock shows. What does each figure tell you?
"""

# %%
lab.write(
    "sums",
    """
    The clock is what the user waits for, and the only figure that a speed-up may be claimed from. The
    sum is the time for which all the rows together were occupied. It shows how much is hidden by
    overlap, and so what would come back if the stages had to take turns again.
    """,
)

# %% [markdown]
"""
**2.** What remains uncertain? Where might these figures not hold?
"""

# %%
lab.write(
    "uncertain",
    """
    All times are for a warm file, on one shared machine with 16 cores. A cold file would be limited by
    the disk, and a quiet host by its bus. The buffers were pinned and the threads started before the
    clock, so a program that reads one file and exits would gain less. The slow passes have few samples,
    so their p95 means little.
    """,
)

# %% [markdown]
"""
**3.** What would you try next, and what does the evidence say that it could gain?
"""

# %%
lab.write(
    "next",
    """
    Smaller chunks, which may stay in the CPU's cache between the read and the upload. The most that
    they can gain is the gap to the bare upload, if one is left; a faster kernel would gain nothing. To
    go beyond that, send fewer bytes, or send them once. If the frames stayed on the card, a change of
    mask would cost only the kernel's time.
    """,
)

# %% [markdown]
"""
## The report

A colleague should be able to check your claim without asking you anything. The **tuning report** says what was aimed at, what changed, whether it is still right, how much faster it is and where the gain came from, what remains uncertain, and what to try next. It is made from your words, the ledger and the timelines. Go back over the `lab.log` cells first, and make their words your own.
"""

# %% tags=["nbval-ignore-output"]
lab.tuning_report()

# %%
lab.summary()

# %% [markdown]
"""
## Stretch

The sweep, the timer and the ledger work without a lab. `StageTimer` times the stages of any Python program; without a GPU it times those on the host. Here it times the CPU reference on a small file, on your own machine. Which stage would you work on first?
"""

# %% tags=["nbval-ignore-output"]
import tempfile

from kernellab.methods.stages import StageTimer

timer = StageTimer("the reference", case="64 frames")
with tempfile.TemporaryFile() as frames_file:
    np.random.default_rng(seed).integers(0, 2**16, (64, 256, 256), np.uint16).tofile(frames_file)
    for _ in range(5):
        frames_file.seek(0)
        with timer.run(cache="file"):
            with timer.stage("read"):
                loaded = np.fromfile(frames_file, np.uint16).reshape(64, 256, 256)
            with timer.stage("compute"):
                reference(loaded, np.ones((4, 128, 128), np.uint8))
timer.timeline

# %% [markdown]
"""
With a GPU, see whether the CPU's cache matters on your host: set `CHUNK = 128` and run pass 4 again, so that its two slots take the room that pass 3's one had. Then try pass 5 with `SLOTS = 4`, and with `CHUNK = 64`. Predict, sweep, and log each. Then drop the upload, and give `detect` the pinned buffer itself. That is called **zero copy**. With four detectors, how many times may a pixel cross the bus, and how would you change the kernel to make it once?

**Next:** take a slow program of your own, and begin with its timeline. Labs 19 to 22 return to the card, for the kernels of language models.
"""

# %% [markdown]
"""
## Further reading

- [Overlapping transfers and kernels (async.cu)](https://github.com/NVIDIA-developer-blog/code-samples/blob/059d09947cf8c3996df179fcf313977481d6974b/series/cuda-cpp/overlap-data-transfers/async.cu), by NVIDIA. A program that times a sequential copy, kernel and copy against two ways of issuing the same work on four streams.
- [A guide on good usage of non_blocking and pin_memory() in PyTorch](https://github.com/pytorch/tutorials/blob/01e580da0662a8fce8a7a14d935967d62b7f245e/intermediate_source/pinmem_nonblock.py), by Vincent Moens. Benchmarks of pageable, pinned and non-blocking copies, and why reading an asynchronous device-to-host copy without synchronizing can give wrong values.
- [Nsight Systems User Guide](https://docs.nvidia.com/nsight-systems/UserGuide), by NVIDIA. The profiler's manual, which starts with preparing a program and limiting the recording to the part you want to measure.
"""
