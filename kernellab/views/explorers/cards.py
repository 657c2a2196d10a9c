"""Cards to compare, by their published figures. Nothing here was measured."""

from kernellab.core.card import Card, Ceilings

_KB = 1024
# The limits of each compute capability are those of libcu++'s `cuda::arch_traits`.
T4 = Card("T4", (7, 5), 40, 1024, 16, 65536, 64 * _KB, 64 * _KB)
A100 = Card("A100 40GB SXM", (8, 0), 108, 2048, 32, 65536, 164 * _KB, 163 * _KB)
RTX_4090 = Card("RTX 4090", (8, 9), 128, 1536, 24, 65536, 100 * _KB, 99 * _KB)
H100 = Card("H100 SXM", (9, 0), 132, 2048, 32, 65536, 228 * _KB, 227 * _KB)
CARDS = {card.name: card for card in (T4, A100, RTX_4090, H100)}

# Peaks at the boost clock; tensor cores with float16 inputs, float32 sums and no sparsity. No data sheet has
# the on-chip rate: it is SMs x bytes of shared memory in a tick x GHz.
PUBLISHED = {
    T4.name: Ceilings(320, T4.sm_count * 64 * 1.59, 8_141, 65_130),
    A100.name: Ceilings(1555, A100.sm_count * 128 * 1.41, 19_490, 311_870),
    RTX_4090.name: Ceilings(1008, RTX_4090.sm_count * 128 * 2.52, 82_580, 165_150),
}
