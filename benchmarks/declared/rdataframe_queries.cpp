// The ADL benchmark queries in RDataFrame, with typed columns, so that nothing is compiled at run time.
//
//     rdataframe_queries QUERY FILE...
//
// prints the CPU seconds of the event loop, and then a line for each histogram, flow bins included.

#include <Math/Vector4D.h>
#include <ROOT/RDataFrame.hxx>
#include <ROOT/RVec.hxx>
#include <TH1D.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <limits>
#include <map>
#include <string>
#include <vector>

namespace {

using ROOT::RVecF;
using ROOT::Math::XYZTVector;
using Floats = const RVecF &;
using Ints = const ROOT::RVecI &;
using Frame = ROOT::RDF::RNode;
using Histograms = std::vector<ROOT::RDF::RResultPtr<TH1D>>;
constexpr double NONE = std::numeric_limits<double>::infinity();

ROOT::RDF::TH1DModel axis(const char *name, double high) { return {name, "", 100, 0, high}; }

ROOT::RVec<XYZTVector> vectors(Floats pt, Floats eta, Floats phi, Floats mass) {
  ROOT::RVec<XYZTVector> made(pt.size());
  for (size_t i = 0; i < pt.size(); ++i)
    made[i] = ROOT::Math::PtEtaPhiMVector(pt[i], eta[i], phi[i], mass[i]);
  return made;
}

Histograms q1(Frame events) { return {events.Histo1D<float>(axis("met", 200), "MET_pt")}; }

Histograms q2(Frame events) { return {events.Histo1D<RVecF>(axis("jet_pt", 200), "Jet_pt")}; }

Histograms q3(Frame events) {
  auto central = [](Floats pt, Floats eta) -> RVecF { return pt[abs(eta) < 1.f]; };
  return {events.Define("central", central, {"Jet_pt", "Jet_eta"})
              .Histo1D<RVecF>(axis("jet_pt", 200), "central")};
}

Histograms q4(Frame events) {
  auto two_jets = [](Floats pt) {
    return std::count_if(pt.begin(), pt.end(), [](float value) { return value > 40; }) >= 2;
  };
  return {events.Filter(two_jets, {"Jet_pt"}).Histo1D<float>(axis("met", 200), "MET_pt")};
}

bool has_z(Floats pt, Floats eta, Floats phi, Floats mass, Ints charge) {
  const auto muons = vectors(pt, eta, phi, mass);
  for (size_t a = 0; a < muons.size(); ++a)
    for (size_t b = a + 1; b < muons.size(); ++b) {
      if (charge[a] == charge[b]) continue;
      const double pair_mass = (muons[a] + muons[b]).M();
      if (60 < pair_mass && pair_mass < 120) return true;
    }
  return false;
}

Histograms q5(Frame events) {
  return {events.Filter([](int muons) { return muons >= 2; }, {"nMuon"})
              .Filter(has_z, {"Muon_pt", "Muon_eta", "Muon_phi", "Muon_mass", "Muon_charge"})
              .Histo1D<float>(axis("met", 200), "MET_pt")};
}

struct Trijet {
  double pt;
  float btag;
};

Trijet best_trijet(Floats pt, Floats eta, Floats phi, Floats mass, Floats btag) {
  const auto jets = vectors(pt, eta, phi, mass);
  double least = NONE;
  size_t first = 0, second = 1, third = 2;
  for (size_t a = 0; a < jets.size(); ++a)
    for (size_t b = a + 1; b < jets.size(); ++b) {
      const auto pair = jets[a] + jets[b];
      for (size_t c = b + 1; c < jets.size(); ++c) {
        const double distance = std::abs((pair + jets[c]).M() - 172.5);
        if (distance < least) least = distance, first = a, second = b, third = c;
      }
    }
  return {(jets[first] + jets[second] + jets[third]).Pt(),
          std::max({btag[first], btag[second], btag[third]})};
}

Histograms q6(Frame events) {
  auto tops = events.Filter([](int jets) { return jets >= 3; }, {"nJet"})
                  .Define("top", best_trijet, {"Jet_pt", "Jet_eta", "Jet_phi", "Jet_mass", "Jet_btag"})
                  .Define("pt", [](const Trijet &top) { return top.pt; }, {"top"})
                  .Define("btag", [](const Trijet &top) { return top.btag; }, {"top"});
  return {tops.Histo1D<double>(axis("trijet_pt", 400), "pt"),
          tops.Histo1D<float>(axis("btag", 1), "btag")};
}

bool is_near(float jet_eta, float jet_phi, Floats pt, Floats eta, Floats phi) {
  for (size_t i = 0; i < pt.size(); ++i) {
    const double along = jet_eta - eta[i], turn = std::abs(jet_phi - phi[i]);
    const double around = std::min(turn, 2 * M_PI - turn);
    if (pt[i] > 10 && along * along + around * around < 0.4 * 0.4) return true;
  }
  return false;
}

double clean_ht(Floats pt, Floats eta, Floats phi, Floats e_pt, Floats e_eta, Floats e_phi,
                Floats mu_pt, Floats mu_eta, Floats mu_phi) {
  double ht = 0;
  for (size_t i = 0; i < pt.size(); ++i)
    if (pt[i] > 30 && !is_near(eta[i], phi[i], e_pt, e_eta, e_phi) &&
        !is_near(eta[i], phi[i], mu_pt, mu_eta, mu_phi))
      ht += pt[i];
  return ht;
}

Histograms q7(Frame events) {
  return {events.Define("ht", clean_ht, {"Jet_pt", "Jet_eta", "Jet_phi", "Electron_pt", "Electron_eta",
                                         "Electron_phi", "Muon_pt", "Muon_eta", "Muon_phi"})
              .Histo1D<double>(axis("ht", 500), "ht")};
}

// Negative if the event has no pair of one flavour and opposite charges.
double transverse_mass(Floats e_pt, Floats e_eta, Floats e_phi, Floats e_mass, Ints e_charge,
                       Floats mu_pt, Floats mu_eta, Floats mu_phi, Floats mu_mass, Ints mu_charge,
                       float met, float met_phi) {
  using ROOT::VecOps::Concatenate;
  const RVecF pt = Concatenate(e_pt, mu_pt), phi = Concatenate(e_phi, mu_phi);
  const auto charge = Concatenate(e_charge, mu_charge);
  const auto leptons = vectors(pt, Concatenate(e_eta, mu_eta), phi, Concatenate(e_mass, mu_mass));
  double least = NONE;
  size_t first = 0, second = 0, third = pt.size();
  for (size_t a = 0; a < pt.size(); ++a)
    for (size_t b = a + 1; b < (a < e_pt.size() ? e_pt.size() : pt.size()); ++b) {
      if (charge[a] == charge[b]) continue;
      const double distance = std::abs((leptons[a] + leptons[b]).M() - 91.2);
      if (distance < least) least = distance, first = a, second = b;
    }
  if (least == NONE) return -1;
  for (size_t i = 0; i < pt.size(); ++i)
    if (i != first && i != second && (third == pt.size() || pt[i] > pt[third])) third = i;
  return std::sqrt(2. * pt[third] * met * (1 - std::cos(double(phi[third]) - met_phi)));
}

Histograms q8(Frame events) {
  auto three_leptons = [](int electrons, int muons) { return electrons + muons >= 3; };
  return {events.Filter(three_leptons, {"nElectron", "nMuon"})
              .Define("mt", transverse_mass,
                      {"Electron_pt", "Electron_eta", "Electron_phi", "Electron_mass", "Electron_charge",
                       "Muon_pt", "Muon_eta", "Muon_phi", "Muon_mass", "Muon_charge", "MET_pt", "MET_phi"})
              .Filter([](double mt) { return mt >= 0; }, {"mt"})
              .Histo1D<double>(axis("transverse_mass", 200), "mt")};
}

Histograms dimuon(Frame events) {
  auto is_pair = [](Ints charge) { return charge.size() == 2 && charge[0] != charge[1]; };
  auto pair_mass = [](Floats pt, Floats eta, Floats phi, Floats mass) {
    const auto muons = vectors(pt, eta, phi, mass);
    return (muons[0] + muons[1]).M();
  };
  auto pairs = events.Filter(is_pair, {"Muon_charge"})
                   .Define("mass", pair_mass, {"Muon_pt", "Muon_eta", "Muon_phi", "Muon_mass"});
  std::vector<double> edges;
  for (int edge = 0; edge <= 300; ++edge) edges.push_back(0.25 * std::pow(1200., edge / 300.));
  return {pairs.Histo1D<double>({"mass", "", 300, edges.data()}, "mass"),
          pairs.Histo1D<double>({"jpsi", "", 60, 2.7, 3.9}, "mass"),
          pairs.Histo1D<double>({"upsilon", "", 30, 8.5, 11.5}, "mass"),
          pairs.Histo1D<double>({"z", "", 60, 60, 120}, "mass")};
}

}  // namespace

int main(int count, char **words) {
  const std::map<std::string, Histograms (*)(Frame)> queries = {
      {"q1", q1}, {"q2", q2}, {"q3", q3}, {"q4", q4},        {"q5", q5},
      {"q6", q6}, {"q7", q7}, {"q8", q8}, {"dimuon", dimuon}};
  const auto query = queries.at(words[1]);
  const std::vector<std::string> files(words + 2, words + count);
  // One event first, so that loading the libraries and dictionaries is not timed.
  query(ROOT::RDataFrame("Events", files).Range(1))[0].GetValue();

  const auto started = std::clock();
  auto histograms = query(ROOT::RDataFrame("Events", files));
  histograms[0].GetValue();
  std::printf("%f\n", double(std::clock() - started) / CLOCKS_PER_SEC);
  for (auto &histogram : histograms) {
    std::printf("%s", histogram->GetName());
    for (int bin = 0; bin < histogram->GetNcells(); ++bin)
      std::printf(" %.0f", histogram->GetBinContent(bin));
    std::printf("\n");
  }
}
