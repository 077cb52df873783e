//! Works out an object's calling convention from how it and the objects around it were linked.

use super::conventions::{Convention, Question};
use super::layers::{Follower, Layers};
use super::libraries;
use super::objects::Object;

/// Why a question has no answer.
pub enum Doubt {
    /// The names of an object that says no, and of one that says yes.
    Conflict([String; 2]),
    /// It depends on [`Linkage::hidden_definition`].
    NeedsHiddenDefinition,
}

pub type Answer = Result<Option<bool>, Doubt>;

/// One question about the callers of one routine.
pub struct Linkage<'a> {
    pub objects: &'a [Object<'a>],
    pub layers: Layers,
    pub question: Question,
    /// The spellings of the routine.
    pub names: &'a [&'a str],
    /// The address that the loader would give the routine if we were not there, or zero. None if not looked up.
    pub hidden_definition: Option<usize>,
}

/// The answer that all give who have one.
pub fn consensus<'a>(voices: impl IntoIterator<Item = (&'a Object<'a>, Answer)>) -> Answer {
    let mut speakers = [None; 2];
    for (object, answer) in voices {
        if let Some(answer) = answer? {
            speakers[usize::from(answer)].get_or_insert(object);
        }
    }
    match speakers {
        [Some(no), Some(yes)] => Err(Doubt::Conflict([no, yes].map(Object::title))),
        [no, yes] => Ok(no.or(yes).map(|_| yes.is_some())),
    }
}

impl<'a> Linkage<'a> {
    /// The answer for code in `object`, or for code that was made at run time.
    pub fn of(&self, object: Option<&'a Object<'a>>) -> Result<bool, Doubt> {
        let evidence: [&dyn Fn() -> Answer; 5] = [
            &|| object.map_or(Ok(None), |object| self.through_needs(object)),
            &|| object.map_or(Ok(None), |object| self.through_users(object)),
            &|| self.through_needs(&self.objects[0]),
            &|| self.of_opened_stand_ins(),
            &|| self.of_hidden_library(),
        ];
        let answer = evidence.iter().find_map(|source| source().transpose()).transpose()?;
        Ok(answer.or(self.read(self.layers.convention(Follower::Tenon))) == Some(true))
    }

    pub fn containing(&self, address: usize) -> Option<&'a Object<'a>> {
        self.objects.iter().find(|object| object.contains(address))
    }

    /// Whether `object` is a BLAS or LAPACK that came with its users, who get our routines and not its own.
    pub fn is_replaced(&self, object: &Object) -> bool {
        libraries::offered_by(object, self.layers) != Convention::UNKNOWN && self.users(object).next().is_some()
    }

    fn read(&self, convention: Convention) -> Option<bool> {
        convention.answer(self.question)
    }

    fn loaded(&self, file: &str) -> Option<&'a Object<'a>> {
        self.objects.iter().find(|object| object.goes_by(file))
    }

    /// What `object` itself shows.
    fn stated(&self, object: &Object) -> Option<bool> {
        let own = libraries::offered_by(object, self.layers).or(libraries::built_into(object));
        self.read(libraries::by_fortran_module(object)).or_else(|| self.linked(object)).or(self.read(own))
    }

    /// As for the linker, the first library that has the routine decides. `libtenon` serves both widths, so on that
    /// question it yields to the others.
    fn linked(&self, object: &Object) -> Option<bool> {
        let voices = object.needed().filter_map(|file| {
            let library = self.loaded(file);
            let asked = library.map_or(Convention::UNKNOWN, libraries::by_asking);
            let answer = self.read(asked.or(libraries::by_name(file, self.layers)))?;
            let yields = self.question == Question::Wide && Follower::of_file(file) == Some(Follower::Tenon);
            let lacks_routine = library.is_some_and(|library| !self.names.iter().any(|name| library.defines(name)));
            Some(((yields, lacks_routine), answer))
        });
        voices.min_by_key(|&(rank, _)| rank).map(|(_, answer)| answer)
    }

    /// What `object` shows, or else the nearest of the libraries that it needs.
    fn through_needs(&self, object: &'a Object<'a>) -> Answer {
        let needs = |object: &'a Object<'a>| object.needed().filter_map(|file| self.loaded(file)).collect();
        self.nearest(object, needs, |object| Ok(self.stated(object)))
    }

    /// A library that names no BLAS counts on the one that its users bring.
    fn through_users(&self, object: &'a Object<'a>) -> Answer {
        self.nearest(object, |object| self.users(object).collect(), |user| self.through_needs(user))
    }

    fn users(&self, object: &Object) -> impl Iterator<Item = &'a Object<'a>> {
        let names = [object.soname(), object.file_name()];
        self.objects.iter().filter(move |user| user.needed().any(|file| names.contains(&file)))
    }

    /// Follows each path from `start` to its first object with an answer.
    fn nearest(
        &self,
        start: &'a Object<'a>,
        neighbours: impl Fn(&'a Object<'a>) -> Vec<&'a Object<'a>>,
        ask: impl Fn(&'a Object<'a>) -> Answer,
    ) -> Answer {
        let (mut reached, mut voices) = (vec![start], Vec::new());
        while let Some(&object) = reached.get(voices.len()) {
            let answer = ask(object)?;
            for neighbour in if answer.is_none() { neighbours(object) } else { Vec::new() } {
                if !reached.contains(&neighbour) {
                    reached.push(neighbour);
                }
            }
            voices.push((object, Ok(answer)));
        }
        consensus(voices)
    }

    /// A program that opens one of our stand-ins by name gets our routines from its handle.
    fn of_opened_stand_ins(&self) -> Answer {
        let opened = self.objects.iter().filter(|object| object.is_stand_in() && self.users(object).next().is_none());
        consensus(opened.map(|library| (library, Ok(self.read(libraries::offered_by(library, self.layers))))))
    }

    /// The library that the call would have reached without us.
    fn of_hidden_library(&self) -> Answer {
        let address = self.hidden_definition.ok_or(Doubt::NeedsHiddenDefinition)?;
        let offered = |library| libraries::offered_by(library, self.layers).or(libraries::built_into(library));
        Ok(self.containing(address).and_then(|library| self.read(offered(library))))
    }
}
