# Sums up a log of tests/compile_kernels.rs under RADV_DEBUG=shaderstats. Fails if a kernel spills
# or lacks its statistics. Scratch memory counts as a spill: it holds what is not in registers.

sub(/.*Compiling: /, "") { kernel = $0; kernels++ }
/^VGPRs: / && $2 > most { most = $2; hungriest = kernel }
/^(Spilled [SV]GPRs|Scratch size): / {
    figures++
    if ($3 > 0) spills[kernel] = spills[kernel] ", " $0
}

END {
    for (kernel in spills) { print "  " kernel spills[kernel]; spilling++ }
    if (!kernels || figures != 3 * kernels) { print gpu ": the driver's statistics are missing"; exit 1 }
    printf "%s: %d kernels, %d spill. The most vector registers, %d, go to %s\n", gpu, kernels, spilling, most, hungriest
    exit (spilling > 0)
}
