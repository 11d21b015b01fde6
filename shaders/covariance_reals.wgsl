// The sums of covariance.wgsl for any values, which are standardized as they are staged.

fn sums_of(x: Operand, loader: Loader, seat: Seat, slab: Slab) -> Blocks {
    var next = fetch_stage(x, loader, slab.start);
    var sums = Blocks();
    for (var first = slab.start; first < slab.end; first += RUN_DEPTH) {
        var run_sums = Blocks();
        for (var depth = first; depth < min(first + RUN_DEPTH, slab.end); depth += STAGE) {
            stage(x, loader, depth, next);
            next = fetch_stage(x, loader, depth + STAGE);
            workgroupBarrier();
            if slab.is_diagonal {
                run_sums = plus_stage(run_sums, seat, STAGE, true);
            } else {
                run_sums = plus_stage(run_sums, seat, STAGE, false);
            }
            workgroupBarrier();
        }
        sums = plus(sums, run_sums);
    }
    return sums;
}
