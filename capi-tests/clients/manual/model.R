stopifnot(isTRUE(all.equal(solve(diag(2, 3), c(2, 4, 6)), c(1, 2, 3))))
