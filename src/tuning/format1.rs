//! Reads format 1, in which two thresholds and `geqrf`'s entries steered many algorithms, as the format of today.

use std::num::NonZeroU32;

use serde::Deserialize;

use super::{
    Database, Entry, FORMAT, GivenParameters, GpuModel, Machine, Panel, Panelled, PanelledName, Processor, Routine,
    Scaling, Thresholds,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OldDatabase {
    #[serde(rename = "format")]
    _format: i64,
    #[serde(default)]
    machine: Vec<OldMachine>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OldMachine {
    cpu: String,
    isa: Option<String>,
    note: Option<String>,
    #[serde(default)]
    thresholds: OldThresholds,
    #[serde(default)]
    entry: Vec<Entry>,
    #[serde(default)]
    model: Vec<Scaling>,
    core: Option<Processor>,
    #[serde(default)]
    gpu: Vec<GpuModel>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct OldThresholds {
    tiny_flops: Option<u32>,
    thread_flops: Option<NonZeroU32>,
    thread_bytes: Option<NonZeroU32>,
    core_cache_bytes: Option<NonZeroU32>,
    shared_cache_bytes: Option<NonZeroU32>,
    triangle_leaf: Option<NonZeroU32>,
    panel_leaf: Option<NonZeroU32>,
    blocks_per_thread: Option<NonZeroU32>,
    gpu_least_ms: Option<u32>,
    gpu_start_ms: Option<u32>,
    sliced_padding: Option<u32>,
    jagged_row: Option<u32>,
    fused_bytes: Option<NonZeroU32>,
}

pub fn parse(text: &str) -> Result<Database, toml::de::Error> {
    let old: OldDatabase = toml::from_str(text)?;
    Ok(Database { format: FORMAT, machine: old.machine.into_iter().map(migrate).collect() })
}

fn migrate(OldMachine { cpu, isa, note, thresholds: old, entry, model, core, gpu }: OldMachine) -> Machine {
    let thresholds = Thresholds {
        tiny_flops: old.tiny_flops,
        thread_flops: old.thread_flops,
        thread_bytes: old.thread_bytes,
        core_cache_bytes: old.core_cache_bytes,
        shared_cache_bytes: old.shared_cache_bytes,
        blocks_per_thread: old.blocks_per_thread,
        gpu_least_ms: old.gpu_least_ms,
        gpu_start_ms: old.gpu_start_ms,
        sliced_padding: old.sliced_padding,
        jagged_row: old.jagged_row,
    };
    let mut parameters = GivenParameters::default();
    parameters.tridiagonal.fused_bytes = old.fused_bytes.map(NonZeroU32::get);
    // These sizes held for any number of threads.
    parameters.tridiagonal.fused_thread_bytes = old.fused_bytes.map(|_| 0);
    parameters.bidiagonal.fused_thread_bytes = old.shared_cache_bytes.map(|_| 0);
    if let Some(leaf) = old.triangle_leaf {
        spread_triangle_leaf(&mut parameters, leaf.get());
    }
    if let Some(leaf) = old.panel_leaf {
        spread_panel_leaf(&mut parameters, leaf.get());
    }
    Machine { cpu, isa, note, thresholds, parameters, panel: borrowed_panels(&entry), entry, model, core, gpu }
}

fn spread_triangle_leaf(to: &mut GivenParameters, leaf: u32) {
    to.symm.leaf = Some(leaf);
    to.symm.thread_cols = Some(leaf.div_ceil(2));
    to.syr2k.deep_square_order = Some(leaf);
    to.trsm.leaf = Some(leaf.div_ceil(2));
    to.trsm.thread_sides = Some(leaf.div_ceil(4));
    to.trsm.strip_order = Some(leaf / 2);
    to.cholesky.leaf = Some(leaf);
    to.lu.inverse_panel = Some(leaf);
    to.lq.slab_rows = Some(leaf);
    to.ldl.solve_panel = Some(leaf);
    to.reflectors.thread_cols = Some(leaf.div_ceil(8));
    to.eigen.pencil_leaf = Some(leaf);
    to.schur.single_bulge_order = Some(leaf / 3);
    to.schur.strip_rows = Some(leaf);
}

fn spread_panel_leaf(to: &mut GivenParameters, leaf: u32) {
    let capped = leaf.min(16);
    to.triangle.scalar_order = Some(leaf);
    to.lu.leaf = Some(leaf);
    to.qr.leaf = Some(leaf);
    to.ldl.in_place_order = Some(leaf.saturating_mul(3));
    to.ldl.single_sides = Some(leaf / 3);
    to.reflectors.least_block = Some(leaf);
    to.reflectors.single_count = Some(leaf / 4);
    to.reflectors.single_cols = Some(leaf / 2);
    to.eigen.stack_order = Some(leaf / 2);
    to.eigen.leaf = Some(leaf);
    to.svd.in_place_entries = Some(capped.pow(2) / 2);
    to.svd.unfactored_entries = Some(capped.pow(3));
    to.svd.leaf = Some(leaf);
    to.svd.iteration_order = Some(capped / 2);
    to.hessenberg.panel = Some(2 * capped);
    to.hessenberg.wide_order = Some(64 * capped);
    to.schur.vector_rows = Some(leaf.saturating_mul(2));
}

/// An entry without a width still hides those that are farther away, so it is kept if any of them has one.
fn borrowed_panels(entries: &[Entry]) -> Vec<Panel> {
    let of_qr = || entries.iter().filter(|entry| entry.routine.1 == Routine::Geqrf);
    let with_widths: Vec<_> = of_qr().filter(|entry| entry.panel.is_some()).map(|entry| entry.routine).collect();
    let borrowed = |&Entry { routine: relative, shape, threads, reach, panel, .. }: &Entry| {
        Panelled::ALL.map(|routine| {
            let width = panel.and_then(|panel| match routine {
                Panelled::Sytrf | Panelled::Ormqr => Some(panel),
                Panelled::Geqp3 | Panelled::Sytrd => NonZeroU32::new(panel.get().min(32)),
                Panelled::Gebrd => NonZeroU32::new((panel.get() / 4).clamp(3, 32)),
            });
            Panel { routine: PanelledName(relative.0, routine), shape, threads, reach, width }
        })
    };
    of_qr().filter(|entry| with_widths.contains(&entry.routine)).flat_map(borrowed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Topology;
    use crate::matrix::Precision;
    use crate::tuning::{Parameters, Profile};

    fn profile(keys: &str) -> Profile {
        let text = format!("format = 1\n[[machine]]\ncpu = 'any'\n{keys}");
        Profile::new(Topology::MODEST, &Database::parse(&text).unwrap().machine[0])
    }

    #[test]
    fn a_file_with_every_key_of_the_first_release_opens_whole() {
        let text = include_str!("../../tests/data/format-1.toml");
        let database = Database::parse(text).unwrap();
        assert_eq!(Database::parse(&database.to_toml()).unwrap(), database);

        let [mut old, mut new] = [text, &database.to_toml()].map(|text| text.parse::<toml::Table>().unwrap());
        let thresholds = old["machine"][0]["thresholds"].as_table_mut().unwrap();
        let machine = new["machine"][0].as_table_mut().unwrap();
        let (parameters, panels) = (machine.remove("parameters").unwrap(), machine.remove("panel").unwrap());
        assert_eq!(thresholds.remove("triangle_leaf").unwrap(), parameters["cholesky"]["leaf"]);
        assert_eq!(thresholds.remove("panel_leaf").unwrap(), parameters["lu"]["leaf"]);
        assert_eq!(panels.as_array().unwrap().len(), Panelled::ALL.len());
        assert_eq!(new["machine"], old["machine"]);
    }

    #[test]
    fn the_old_defaults_give_the_new_ones() {
        assert_eq!(profile("thresholds = { triangle_leaf = 256, panel_leaf = 12 }").parameters, profile("").parameters);
    }

    #[test]
    fn the_old_thresholds_steer_all_that_they_did() {
        let expected = "
            symm = { leaf = 50, thread_cols = 25 }
            syr2k.deep_square_order = 50
            trsm = { leaf = 25, thread_sides = 13, strip_order = 25 }
            triangle.scalar_order = 7
            cholesky.leaf = 50
            lu = { leaf = 7, inverse_panel = 50 }
            qr.leaf = 7
            lq.slab_rows = 50
            ldl = { in_place_order = 21, solve_panel = 50, single_sides = 2 }
            reflectors = { least_block = 7, single_count = 1, single_cols = 3, thread_cols = 7 }
            tridiagonal = { fused_bytes = 600, fused_thread_bytes = 0 }
            eigen = { stack_order = 3, leaf = 7, pencil_leaf = 24 }
            svd = { in_place_entries = 24, unfactored_entries = 343, leaf = 7, iteration_order = 3 }
            hessenberg = { panel = 14, wide_order = 448 }
            schur = { single_bulge_order = 16, strip_rows = 50, vector_rows = 14 }";
        assert_eq!(
            profile("thresholds = { triangle_leaf = 50, panel_leaf = 7, fused_bytes = 600 }").parameters,
            Parameters::new(&Topology::MODEST, &toml::from_str(expected).unwrap())
        );
    }

    #[test]
    fn the_widths_of_qr_steer_the_routines_that_borrowed_them() {
        let lent = profile(
            "entry = [{ routine = 'dgeqrf', shape = [500, 500, 500], panel = 60 },
                      { routine = 'dgeqrf', shape = [4000, 4000, 4000], route = 'sequential' }]",
        );
        let widths = |profile: &Profile, precision, order| {
            Panelled::ALL.map(|routine| profile.panel_width(PanelledName(precision, routine), [order; 3], 1))
        };
        assert_eq!(widths(&lent, Precision::D, 300), [60, 32, 60, 32, 15]);
        assert_eq!(widths(&lent, Precision::D, 3000), widths(&profile(""), Precision::D, 3000));
        assert_eq!(widths(&lent, Precision::S, 300), widths(&profile(""), Precision::S, 300));
    }
}
