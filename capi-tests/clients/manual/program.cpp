#include <Eigen/Core>

int main() {
    Eigen::MatrixXd a = Eigen::MatrixXd::Ones(40, 40);
    return Eigen::MatrixXd(a * a)(0, 0) != 40;
}
