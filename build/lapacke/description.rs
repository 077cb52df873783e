//! Turns a routine's clauses into the body of its `description` (see `lapacke/call.h`).

use std::collections::BTreeSet;

use super::signatures::{Parameter, Signature};
use super::table::{Clause, Shape};
use crate::tools::Result;

/// The call is a query if one of these is -1, as it is for the length of a workspace.
const OTHER_LENGTHS: [&str; 4] = ["tsize", "ltb", "nzc", "ldswork"];
/// The workspace in a `call`.
const MOST_MATRICES: usize = 8;
const MOST_WORKSPACES: usize = 4;

pub struct Wrapped<'a> {
    pub name: &'a str,
    pub fortran: &'a Signature,
    /// Of `LAPACKE_name`.
    pub plain: Signature,
    /// Of `LAPACKE_name_work`. Its parameters are Fortran's but for `info`, and its names are the table's.
    pub work: &'a Signature,
    pub clauses: Vec<&'a Clause>,
}

impl Wrapped<'_> {
    /// Such as `superb`.
    pub fn extra_results(&self) -> impl Iterator<Item = &Parameter> {
        self.plain.parameters.iter().filter(|parameter| self.work.find(&parameter.name).is_none())
    }

    fn is_provided(&self, name: &str) -> bool {
        self.plain.find(name).is_none()
    }

    fn length_of(&self, at: usize) -> Option<usize> {
        self.work.parameters.get(at + 1).filter(|next| next.is_length()).map(|_| at + 1)
    }

    fn array_clauses<'b>(&'b self, name: &'b str) -> impl Iterator<Item = &'b Clause> {
        self.clauses.iter().copied().filter(move |clause| match clause {
            Clause::Array { names, .. } => names.iter().any(|each| each == name),
            _ => false,
        })
    }

    pub fn description(&self) -> Result<String> {
        let mut statements: Vec<_> = self.clauses.iter().filter_map(|clause| self.statement(clause)).collect();
        let mut parameters: Vec<_> = self.work.parameters.iter().enumerate().collect();
        // The reference checks them in this order, which decides `info` when several are bad.
        parameters.sort_by_key(|(_, parameter)| &parameter.name);
        let (mut matrices, mut workspaces) = (0, 0);
        for (at, parameter) in parameters {
            if parameter.is_length() || OTHER_LENGTHS.contains(&parameter.name.as_str()) {
                statements.push(format!("self->is_query |= is_length(self, {at}, -1);"));
            } else if !parameter.is_pointer() {
                statements.extend(self.scalar(at, parameter));
            } else if self.is_provided(&parameter.name) {
                workspaces += 1;
                statements.push(self.workspace(at, parameter)?);
            } else {
                let arrays = self.arrays(at, parameter)?;
                matrices += usize::from(arrays.iter().any(|statement| !statement.starts_with("take_vector")));
                statements.extend(arrays);
            }
        }
        if matrices > MOST_MATRICES || workspaces > MOST_WORKSPACES {
            return Err("it has more arrays than a call has room for".into());
        }
        let body = statements.join("\n");
        Ok(format!("{}{}{body}\n", self.mirroring(), self.variables(&body)))
    }

    fn mirroring(&self) -> String {
        let [m, n, uplo, norm] = ["m", "n", "uplo", "norm"].map(|name| self.work.find(name).map_or(-1, |at| at as i32));
        let is_mirrored = self.clauses.iter().any(|clause| matches!(clause, Clause::Mirrored));
        if is_mirrored {
            format!("if (self->row_major) mirror(self, {m}, {n}, {uplo}, {norm});\n")
        } else {
            String::new()
        }
    }

    /// Declares the arguments that `body` speaks of.
    fn variables(&self, body: &str) -> String {
        let words: BTreeSet<_> = body.split(|each: char| !each.is_ascii_alphanumeric() && each != '_').collect();
        let declare = |(at, parameter): (usize, &Parameter)| match &parameter.name {
            name if !words.contains(name.as_str()) => None,
            name if parameter.is_length() => {
                Some(format!("const extent {name} = self->arguments[{at}] ? integer(self, {at}) : 0;\n"))
            }
            name if self.is_provided(name) => None,
            name if parameter.is_letter() => Some(format!("const char {name} = letter(self, {at});\n")),
            name if parameter.is_floating() => Some(format!("const bool {name} = is_nonzero(self, {at});\n")),
            name if parameter.is_const() => Some(format!("const lapack_int *{name} = self->arguments[{at}];\n")),
            name => Some(format!("const extent {name} = integer(self, {at});\n")),
        };
        let facts =
            [("complex", self.name.starts_with(['c', 'z']).to_string()), ("is_row_major", "self->row_major".into())];
        let facts = facts.iter().filter(|(name, _)| words.contains(name));
        let facts = facts.map(|(name, value)| format!("const bool {name} = {value};\n"));
        self.work.parameters.iter().enumerate().filter_map(declare).chain(facts).collect()
    }

    /// For the clauses that give no shape.
    fn statement(&self, clause: &Clause) -> Option<String> {
        Some(match clause {
            Clause::Value { name, value } => match self.work.find(name) {
                Some(at) if !self.is_provided(name) => format!("*(char *)self->arguments[{at}] = {value};"),
                Some(at) => format!("const extent {name} = {value};\nprovide_work_lead(self, {at}, {name});"),
                None => format!("const extent {name} = {value};"),
            },
            Clause::Invalid { name, condition } => format!("if ({condition}) refuse(self, {});", self.work.find(name)?),
            Clause::Query { condition } => format!("self->is_query |= {condition};"),
            Clause::Result { name, count, workspace, offset, is_input, condition } => {
                let index = self.extra_results().position(|parameter| parameter.name == *name)?;
                let (caller_at, at) = (self.work.parameters.len() + 1 + index, self.work.find(workspace)?);
                format!("if ({condition}) take_result(self, {caller_at}, {count}, {at}, {offset}, {is_input});")
            }
            Clause::Array { .. } | Clause::QueryReads { .. } | Clause::Mirrored => return None,
        })
    }

    fn scalar(&self, at: usize, parameter: &Parameter) -> Option<String> {
        let condition = if ["vl", "vu"].contains(&parameter.name.as_str()) { "if (range == 'V') " } else { "" };
        parameter.is_floating().then(|| format!("{condition}take_vector(self, {at}, USED | CHECKED, 1);"))
    }

    fn workspace(&self, at: usize, parameter: &Parameter) -> Result<String> {
        let length = self.length_of(at);
        let size = match self.array_clauses(&parameter.name).next() {
            Some(Clause::Array { shape: Shape::Vector(size), .. }) if size.starts_with("queried") => {
                size.replace("queried", "QUERIED")
            }
            Some(Clause::Array { shape: Shape::Vector(size), used, .. }) => format!("({used}) ? max({size}, 1) : 1"),
            None if length.is_some() => "QUERIED".into(),
            _ => return Err(format!("{} needs a size", parameter.name)),
        };
        Ok(format!("take_workspace(self, {at}, {}, {size});", length.map_or("NO_LENGTH".into(), |at| at.to_string())))
    }

    fn arrays(&self, at: usize, parameter: &Parameter) -> Result<Vec<String>> {
        let name = &parameter.name;
        let in_query =
            self.clauses.iter().any(|clause| matches!(clause, Clause::QueryReads { name: each } if each == name));
        let statement = |clause: &Clause| {
            let Clause::Array { shape, used, read, is_input, .. } = clause else { return None };
            let written = if *is_input || parameter.is_const() { "" } else { " | WRITTEN" };
            let query = if in_query { " | READ_BY_QUERY" } else { "" };
            let start = format!("self, {at}, (({used}) ? USED : 0) | (({read}) ? CHECKED : 0){written}{query}");
            // An output that is stored by columns is all LAPACK's business.
            let only = if read == "false" { "if (self->row_major || self->is_mirrored) " } else { "" };
            Some(match shape {
                Shape::Vector(size) => format!("take_vector({start}, {size});"),
                Shape::General(sizes) => format!("{only}take_general({start}, {sizes});"),
                Shape::Triangle(order) => format!("{only}take_triangle({start}, {order});"),
                Shape::Other(shape) => format!("{only}{{ const shape its = {shape}; take_array({start}, &its); }}"),
            })
        };
        let statements: Vec<_> =
            self.array_clauses(name).filter(|_| parameter.is_floating()).filter_map(statement).collect();
        let has_lead = self.work.parameters.get(at + 1).is_some_and(|next| next.name.starts_with("ld"));
        if has_lead && statements.is_empty() { Err(format!("{name} needs a shape")) } else { Ok(statements) }
    }
}
