# Everyday R commands, each checked against the identity that defines it.
set.seed(1)
n <- 300
near <- function(got, wanted) {
  stopifnot(max(Mod(got - wanted)) <= 30 * n * .Machine$double.eps * max(Mod(wanted)))
}
a <- matrix(rnorm(n * n), n)
z <- a + 1i * t(a)
x <- a[, 1]
h <- crossprod(a) + n * diag(n)

near(drop(a %*% x), colSums(t(a) * x))
near(h[, 1], colSums(a * x) + n * diag(n)[, 1])
near(h %*% solve(h, a), a)
near(crossprod(chol(h)), h)
near(chol2inv(chol(h)) %*% h, diag(n))
near(qr.X(qr(a, LAPACK = TRUE)), a)
with(eigen(h), near(vectors %*% (values * t(vectors)), h))
with(eigen(a), near(a %*% vectors, t(values * t(vectors))))
with(svd(z), near(u %*% (d * Conj(t(v))), z))
near(unname(coef(lm(drop(a[, 1:20] %*% (1:20)) ~ a[, 1:20] - 1))), 1:20)

# A missing value must survive a product with zero, even when R leaves that to the BLAS.
options(matprod = "blas")
a[2, 3] <- NA
stopifnot(identical(which(is.na(rowSums(a %*% matrix(0, n, n)))), 2L))
cat("all identities hold\n")

# R's xerbla leaves by a long jump, from reference LAPACK and from a native routine alike.
show_error <- function(call) tryCatch(call, error = function(e) cat("caught:", e$message, "\n"))
tenon <- dyn.load(commandArgs(trailingOnly = TRUE)[1])
show_error(.C(getNativeSymbolInfo("dpttrf_", tenon), -1L, 1, 1, 0L))
show_error(.C(getNativeSymbolInfo("dgetrf_", tenon), 2L, 2L, diag(2), 1L, integer(2), 0L))
near(h %*% solve(h, x), x)
cat("still working\n")
