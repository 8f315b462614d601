// The compiled peer: the 25 observables of the selected jets, in a loop over ExRootTreeReader.
//
//   delphes_loop DELPHES_FILE OUT all|pruned
//
// It writes them to OUT as rows of doubles, and prints the least CPU seconds of five passes, so
// that ROOT's start is not counted.

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <fstream>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include "ExRootAnalysis/ExRootTreeReader.h"
#include "TChain.h"
#include "TClonesArray.h"
#include "classes/DelphesClasses.h"

constexpr double kRadius = 0.4, kPionMass = 0.13957039, kMinPt = 25, kMaxEta = 2.1;

struct Member {
  double pt, dEta, dPhi, pz, energy, et, rapidity;
  int charge;
  bool isPhoton;
};

double ratio(double numerator, double denominator) {
  return denominator > 0 ? numerator / denominator : 0;
}

double mass(const std::array<double, 4> &p) {
  return std::sqrt(std::max(p[0] * p[0] - p[1] * p[1] - p[2] * p[2] - p[3] * p[3], 0.0));
}

Member member(const Jet &jet, double pt, double eta, double phi, int charge, bool isPhoton) {
  double pz = pt * std::sinh(eta), p = std::sqrt(pt * pt + pz * pz);
  double energy = charge ? std::sqrt(p * p + kPionMass * kPionMass) : p;
  double rapidity = charge ? std::atanh(pz / energy) : eta;
  double dPhi = std::remainder(phi - jet.Phi, 2 * M_PI);
  return {pt, eta - jet.Eta, dPhi, pz, energy, energy * pt / p, rapidity, charge, isPhoton};
}

double squaredDistance(const Member &a, const Member &b) {
  return std::pow(a.rapidity - b.rapidity, 2) + std::pow(a.dPhi - b.dPhi, 2);
}

// Exclusive kT clustering, in which the harder of a pair keeps its direction.
std::array<double, 3> subjettiness(const std::vector<Member> &members, double sumPt) {
  std::array<double, 3> taus{};
  std::vector<Member> axes = members;
  while (axes.size() > 1) {
    size_t softer = 0, harder = 1;
    double least = INFINITY;
    for (size_t i = 0; i < axes.size(); ++i)
      for (size_t j = 0; j < i; ++j) {
        double kt2 = std::pow(std::min(axes[i].pt, axes[j].pt), 2) * squaredDistance(axes[i], axes[j]);
        if (kt2 < least) least = kt2, softer = i, harder = j;
      }
    if (axes[softer].pt > axes[harder].pt) std::swap(softer, harder);
    axes[harder].pt += axes[softer].pt;
    axes.erase(axes.begin() + softer);
    if (axes.size() > taus.size()) continue;
    for (const Member &each : members) {
      double nearest = INFINITY;
      for (const Member &axis : axes) nearest = std::min(nearest, squaredDistance(each, axis));
      taus[axes.size() - 1] += each.pt * std::sqrt(nearest) / (kRadius * sumPt);
    }
  }
  return taus;
}

void addRow(const Jet &jet, const std::vector<Member> &members, std::vector<double> &rows) {
  double maxEta = 0, maxPhi = 0, tracks = 0, charge = 0, rootCharge = 0, rootPt = 0;
  double pt = 0, et = 0, trackPt = 0, trackSpread = 0, em = 0, emSpread = 0, hadronic = 0;
  double pt2 = 0, lha = 0, width = 0, thrust = 0, trackCore[3] = {}, etCore[3] = {};
  std::array<double, 4> all{}, charged{};
  for (const Member &m : members) {
    double dR = std::sqrt(m.dEta * m.dEta + m.dPhi * m.dPhi), angle = dR / kRadius;
    std::array<double, 4> p{m.energy, m.pt * std::cos(m.dPhi), m.pt * std::sin(m.dPhi), m.pz};
    maxEta = std::max(maxEta, std::abs(m.dEta)), maxPhi = std::max(maxPhi, std::abs(m.dPhi));
    pt += m.pt, et += m.et, pt2 += m.pt * m.pt;
    lha += m.pt * std::sqrt(angle), width += m.pt * angle, thrust += m.pt * angle * angle;
    for (int i = 0; i < 4; ++i) all[i] += p[i], charged[i] += m.charge ? p[i] : 0;
    for (int i = 0; i < 3; ++i)
      if (dR < (i + 1) / 10.0) etCore[i] += m.et, trackCore[i] += m.charge ? m.pt : 0;
    if (m.charge) {
      tracks += 1, charge += m.charge, trackPt += m.pt, trackSpread += m.pt * dR;
      rootCharge += m.charge * std::sqrt(m.pt), rootPt += std::sqrt(m.pt);
    } else if (m.isPhoton) {
      em += m.energy, emSpread += m.energy * dR;
    } else {
      hadronic += m.energy;
    }
  }
  auto taus = subjettiness(members, pt);
  rows.insert(rows.end(),
              {maxEta, maxPhi, mass(charged), mass(all), tracks, members.size() - tracks,
               std::abs(charge), ratio(std::abs(rootCharge), rootPt), double(jet.BTag & 1),
               ratio(emSpread, em), ratio(trackSpread, trackPt), ratio(em, em + hadronic),
               hadronic / std::max(em, 0.5), trackCore[0] / pt, trackCore[1] / pt, etCore[0] / et,
               etCore[1] / et, etCore[2] / et, pt2 / pt / pt, lha / pt, width / pt, thrust / pt,
               taus[0], taus[1], taus[2]});
}

void prune(TChain &chain) {
  chain.SetBranchStatus("*", false);
  for (std::string leaf : {"PT", "Eta", "Phi", "BTag", "Constituents"})
    chain.SetBranchStatus(("Jet." + leaf).c_str(), true);
  chain.SetBranchStatus("EFlowTrack.Charge", true);
  for (std::string source : {"EFlowTrack.", "EFlowPhoton.", "EFlowNeutralHadron."})
    for (auto leaf : {"fUniqueID", "fBits", "Eta", "Phi", source == "EFlowTrack." ? "PT" : "ET"})
      chain.SetBranchStatus((source + leaf).c_str(), true);
}

std::vector<double> observables(const char *path, bool pruned) {
  TChain chain("Delphes");
  chain.Add(path);
  ExRootTreeReader reader(&chain);
  Long64_t entries = reader.GetEntries();
  TClonesArray *jets = reader.UseBranch("Jet"), *photons = reader.UseBranch("EFlowPhoton");
  reader.UseBranch("EFlowTrack");
  reader.UseBranch("EFlowNeutralHadron");
  if (pruned) prune(chain);
  std::vector<double> rows;
  std::vector<Member> members;
  for (Long64_t entry = 0; entry < entries; ++entry) {
    reader.ReadEntry(entry);
    for (TObject *each : *jets) {
      const Jet &jet = *static_cast<Jet *>(each);
      if (jet.PT <= kMinPt || std::abs(jet.Eta) >= kMaxEta) continue;
      members.clear();
      for (int i = 0; i < jet.Constituents.GetEntriesFast(); ++i) {
        TObject *object = jet.Constituents.At(i);
        if (object->IsA() == Track::Class()) {
          auto *track = static_cast<Track *>(object);
          members.push_back(member(jet, track->PT, track->Eta, track->Phi, track->Charge, false));
        } else {
          auto *tower = static_cast<Tower *>(object);
          TObject **first = photons->GetObjectRef(), **last = first + photons->GetEntriesFast();
          bool isPhoton = std::find(first, last, object) != last;
          members.push_back(member(jet, tower->ET, tower->Eta, tower->Phi, 0, isPhoton));
        }
      }
      addRow(jet, members, rows);
    }
  }
  return rows;
}

int main(int, char **arguments) {
  std::vector<double> rows;
  double least = INFINITY;
  for (int pass = 0; pass < 5; ++pass) {
    std::clock_t start = std::clock();
    rows = observables(arguments[1], std::string(arguments[3]) == "pruned");
    least = std::min(least, double(std::clock() - start) / CLOCKS_PER_SEC);
  }
  std::ofstream(arguments[2], std::ios::binary)
      .write(reinterpret_cast<char *>(rows.data()), rows.size() * sizeof(double));
  std::cout << least << "\n";
}
