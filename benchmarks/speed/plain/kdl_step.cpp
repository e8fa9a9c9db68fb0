// Times KDL's ChainExternalWrenchEstimator on a chain and a stream given as text on standard input.
// Prints the mean time of a step in the fastest of five passes, s, then each sample's wrench.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <vector>

#include <kdl/chainexternalwrenchestimator.hpp>

namespace {

double number() {
  double value;
  std::cin >> value;
  return value;
}

KDL::Vector vector() { return KDL::Vector{number(), number(), number()}; }

// An origin, then the columns of a rotation.
KDL::Frame frame() {
  const KDL::Vector origin = vector();
  return KDL::Frame(KDL::Rotation{vector(), vector(), vector()}, origin);
}

// Each joint has its placement, its axis in its parent, and its body's inertia in its own frame.
// The last one's segment ends at the tool, so that the chain has no segment to spare.
KDL::Chain chain(int joints) {
  KDL::Chain result;
  for (int index = 0; index < joints; ++index) {
    const KDL::Frame placement = frame();
    const KDL::Joint joint(placement.p, vector(), KDL::Joint::RotAxis);
    const KDL::RigidBodyInertia body{
        number(), vector(),
        KDL::RotationalInertia{number(), number(), number(), number(), number(), number()}};
    const KDL::Frame tip = index + 1 == joints ? frame() : KDL::Frame::Identity();
    result.addSegment(KDL::Segment(joint, placement * tip, tip.Inverse() * body));
  }
  return result;
}

}  // namespace

int main() {
  const int joints = number(), samples = number();
  const double rate = number(), bandwidth = number();
  const KDL::Chain arm = chain(joints);
  std::vector<KDL::JntArray> stream(3 * samples, KDL::JntArray(joints));  // q, v, effort, q, ...
  for (auto& values : stream)
    for (int joint = 0; joint < joints; ++joint) values(joint) = number();

  std::vector<KDL::Wrench> wrenches(samples);
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int pass = 0; pass < 5; ++pass) {
    KDL::ChainExternalWrenchEstimator estimator(arm, KDL::Vector(0, 0, -9.81), rate, bandwidth, 0);
    estimator.setInitialMomentum(stream[0], stream[1]);
    const auto start = std::chrono::steady_clock::now();
    for (int row = 0; row < samples; ++row)
      estimator.JntToExtWrench(stream[3 * row], stream[3 * row + 1], stream[3 * row + 2],
                               wrenches[row]);
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }

  std::cout << best.count() / samples << '\n';
  for (const auto& wrench : wrenches)
    for (int axis = 0; axis < 6; ++axis) std::cout << wrench(axis) << ' ';
}
