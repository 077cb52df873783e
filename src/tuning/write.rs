//! Writes a database with a line for each entry, which is easy to read and quick to load.

use serde::Serialize;

use super::{Database, Entry, Machine};

impl Database {
    pub fn to_toml(&self) -> String {
        let mut text = format!("format = {}\n", self.format);
        for Machine { cpu, isa, note, thresholds, parameters, entry, panel, model, core, gpu } in &self.machine {
            text += &format!("\n[[machine]]\ncpu = {}\n", inline(cpu));
            text.extend(isa.iter().map(|isa| format!("isa = {}\n", inline(isa))));
            text.extend(note.iter().map(|note| format!("note = {}\n", inline(note))));
            text += &format!("thresholds = {}\n", inline(thresholds));
            let groups = toml::Table::try_from(parameters).expect("it is plain data");
            text.extend(groups.iter().map(|(group, values)| format!("parameters.{group} = {}\n", inline(values))));
            text.extend(core.iter().map(|core| format!("core = {}\n", inline(core))));
            text.extend([list_in_toml("gpu", gpu), list_in_toml("model", model), list_in_toml("entry", entry)]);
            text += &list_in_toml("panel", panel);
        }
        text
    }
}

impl std::fmt::Display for Entry {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&inline(self))
    }
}

/// `key = [...]` with a line for each item, or nothing if there are none.
pub fn list_in_toml(key: &str, items: &[impl Serialize]) -> String {
    let lines: String = items.iter().map(|item| format!("  {},\n", inline(item))).collect();
    if items.is_empty() { lines } else { format!("{key} = [\n{lines}]\n") }
}

fn inline(value: &impl Serialize) -> String {
    let mut text = String::new();
    value.serialize(toml::ser::ValueSerializer::new(&mut text)).expect("it is plain data");
    text
}
