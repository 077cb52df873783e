// Eigen's three solvers on PARDISO, and its vector math on VML.
#include <Eigen/Core>
#include <Eigen/PardisoSupport>

#include "../clients/expect.h"

using Complex = std::complex<double>;

template <class Solver, class Scalar>
static void solve(Scalar diagonal, Scalar above, Scalar below) {
    const int n = 200;
    using Dense = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;
    Eigen::SparseMatrix<Scalar> a(n, n);
    for (int row = 0; row < n; row++) {
        a.insert(row, row) = diagonal;
        for (int col : {row + 1, row + 14})
            if (col < n) {
                a.insert(row, col) = above;
                a.insert(col, row) = below;
            }
    }
    a.makeCompressed();
    const Dense b = Dense::Random(n, 3);
    Solver solver;
    solver.analyzePattern(a);
    for (int turn = 0; turn < 2; turn++) {
        a *= 2;
        solver.factorize(a);
        const Dense x = solver.solve(b);
        EXPECT(solver.info() == Eigen::Success && (a * x).isApprox(b, 1e-10));
    }
}

int main() {
    using namespace Eigen;
    solve<PardisoLU<SparseMatrix<double>>>(5.0, -1.5, 0.5);
    solve<PardisoLLT<SparseMatrix<double>>>(5.0, -1.0, -1.0);
    solve<PardisoLDLT<SparseMatrix<Complex>>>(Complex(-5), Complex(0.5, 1), Complex(0.5, -1));
    const ArrayXd x = ArrayXd::LinSpaced(1000, -3, 3), y = x.sin(), z = y.exp();
    for (int at = 0; at < x.size(); at++) EXPECT(NEAR(z[at], std::exp(std::sin(x[at]))));
    char version[200];
    mkl_get_version_string(version, sizeof version);
    puts(version);
}
