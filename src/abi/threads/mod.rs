//! What the program's other libraries mean for our threads.

mod getter;
mod hosting;
mod openmp;
mod survey;

use self::survey::Survey;
use crate::context::threads::{self, HostProbe, HostThreading};
use crate::machine::team::{self, Host};

/// Tells the lower floors how to ask.
pub fn introduce() {
    threads::introduce(&HostProbe(surroundings));
    team::introduce(&Host {
        places: || Survey::current().runtimes.iter().find_map(|runtime| runtime.places()),
        team_size: || Some(hosting::spinning_team(Survey::latest())?.max_threads()),
        run: |work| hosting::spinning_team(Survey::latest()).map_or_else(|| work(0), |runtime| runtime.parallel(work)),
    });
}

fn surroundings() -> HostThreading {
    let nesting = |survey: &Survey| survey.runtimes.iter().find_map(|runtime| runtime.may_nest());
    // A fresh survey takes the loader's lock, for which all the threads of a region would queue.
    if let may_nest @ Some(false) = nesting(Survey::latest()) {
        return HostThreading { may_nest, ..HostThreading::default() };
    }
    let survey = Survey::current();
    let started = survey.runtimes.iter().filter(|runtime| runtime.is_started());
    HostThreading {
        may_nest: nesting(survey),
        openmp: started.map(|runtime| runtime.max_threads()).min(),
        openblas: survey.openblas_limit(),
        mkl: survey.mkl.map(|getter| getter.get()),
        is_sequential: survey.is_sequential,
    }
}
