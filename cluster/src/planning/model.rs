//! How fast two clusters multiply, after Furtado and others, "Improving performance of long-distance geographically
//! distributed dedicated clusters". Rates are in flops or bytes a second.

/// A product of a `size` × `depth` and a `depth` × `size` matrix, and the machines that share it.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub size: f64,
    pub depth: f64,
    pub block: f64,
    pub element_bytes: f64,
    /// What the workers of the master's cluster can do together, and those of the remote one.
    pub cluster_rates: [f64; 2],
    pub lan: f64,
    /// How many blocks cross the LAN for one product of two blocks.
    pub blocks_moved: f64,
    pub link_out: f64,
    pub link_back: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Prediction {
    /// The most that a LAN can feed.
    pub cluster_limit: f64,
    pub local_rate: f64,
    /// The most whose results the link can bring back.
    pub contribution_limit: f64,
    /// The remote cluster's rate once it is stable.
    pub contribution: f64,
    /// How many pairs of panels the remote cluster needs before it no longer waits for operands.
    pub stabilisation_panels: f64,
    pub stabilisation_seconds: f64,
    /// The stable rate of both clusters over that of the master's.
    pub speedup: f64,
    /// The whole product's time and mean rate, with the remote cluster's slow start.
    pub seconds: f64,
    pub rate: f64,
}

impl Setting {
    pub fn predict(&self) -> Prediction {
        let &Self { size, depth, block, element_bytes, .. } = self;
        let cluster_limit = (2.0 * block - 1.0) * self.lan / (self.blocks_moved * element_bytes);
        let [local_rate, remote_rate] = self.cluster_rates.map(|rate| rate.min(cluster_limit));
        let contribution_limit = (2.0 * depth - 1.0) * self.link_back / element_bytes;
        let contribution = remote_rate.min(contribution_limit);

        // The L-th pair of panels gives 2L - 1 tiles, which must last until the next pair has come.
        let pair_seconds = 2.0 * depth * block * element_bytes / self.link_out;
        let tile_flops = 2.0 * block * block * depth;
        let stabilisation_panels = (contribution * pair_seconds / tile_flops + 1.0) / 2.0;

        // Until then the work done grows as L², and afterwards in proportion to time.
        let ramp_seconds = (stabilisation_panels - 0.5) * pair_seconds;
        let work_by = |seconds: f64| {
            let ramp = seconds.min(ramp_seconds);
            local_rate * seconds + (ramp / pair_seconds).powi(2) * tile_flops + (seconds - ramp) * contribution
        };
        let flops = 2.0 * size * size * depth;
        let (mut early, mut late) = (0.0, flops / local_rate);
        for _ in 0..100 {
            let middle = (early + late) / 2.0;
            *(if work_by(middle) < flops { &mut early } else { &mut late }) = middle;
        }
        Prediction {
            cluster_limit,
            local_rate,
            contribution_limit,
            contribution,
            stabilisation_panels,
            stabilisation_seconds: stabilisation_panels * pair_seconds,
            speedup: 1.0 + contribution / local_rate,
            seconds: late,
            rate: flops / late,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The paper's clusters. It states only `link_out`; the element size and other throughputs follow from its table.
    fn brazil_and_spain(size: f64, block: f64, mflops: [f64; 2]) -> Setting {
        Setting {
            size,
            depth: size,
            block,
            element_bytes: 4.0,
            cluster_rates: mflops.map(|rate| rate * 1e6),
            lan: 1024.0 * 1024.0,
            blocks_moved: 3.0,
            link_out: 10.0 * 1024.0,
            link_back: 6.0 * 1024.0,
        }
    }

    #[test]
    fn the_papers_table_1_is_reproduced() {
        for (setting, panels, row) in [
            (brazil_and_spain(1e4, 100.0, [44.27, 95.15]), 34.0, [17.39, 30.72, 17.39, 448.75, 2.00]),
            (brazil_and_spain(2e4, 400.0, [28.97, 58.10]), 29.0, [28.97, 61.44, 58.10, 3007.35, 3.01]),
        ] {
            let found = setting.predict();
            let rates = [found.local_rate, found.contribution_limit, found.contribution].map(|rate| rate / 1e6);
            let ours = [rates[0], rates[1], rates[2], found.stabilisation_seconds / 60.0, found.speedup];
            let is_close = |(ours, theirs): (&f64, f64)| (ours - theirs).abs() <= 0.005 + 1e-4 * theirs;
            assert!(ours.iter().zip(row).all(is_close), "{ours:?}");
            assert_eq!(found.stabilisation_panels.round(), panels);
        }
    }

    #[test]
    fn the_mean_rate_goes_from_one_clusters_to_that_of_both_as_the_link_widens() {
        let with_link = |link_out| Setting { link_out, ..brazil_and_spain(2e4, 400.0, [20.0, 40.0]) }.predict().rate;
        assert!((with_link(1.0) / 20e6 - 1.0).abs() < 1e-3 && (with_link(1e9) / 60e6 - 1.0).abs() < 1e-3);
        assert!((25e6..55e6).contains(&with_link(1e4)));
    }
}
