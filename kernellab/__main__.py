from kernellab.cli import main

main()
