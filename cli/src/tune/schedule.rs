//! Which steps a run takes, and how it shares its time among them.

use anyhow::Result;
use tenon::flow::Call;
use tenon::matrix::Precision;
use tenon::tuning::Routine::{Gemm, Geqrf, Getrf, Potrf, Syrk, Trmm, Trsm};
use tenon::tuning::{Panelled, Routine, RoutineName, Shape};

use super::case::double;
use super::notes::Progress;
use super::steps::panels::{self, PANEL_ORDERS};
use super::steps::resources::ladder;
use super::steps::thresholds::{TUNABLES, Tunable};
use super::stopwatch::SAMPLE_SECONDS;
use super::{Case, Host, Tuner};

/// The orders at which parameters are searched, as far as the time allows.
pub const ORDERS: [usize; 7] = [250, 500, 1000, 2000, 4000, 8000, 16000];
pub const MAIN_ROUTINES: [Routine; 4] = [Gemm, Potrf, Getrf, Geqrf];
const TASK_ROUTINES: [Routine; 6] = [Gemm, Syrk, Trsm, Potrf, Getrf, Geqrf];
/// The three thin products of Zuckerman, Pérache and Jalby, in the cache and beyond it, and a long sum.
const MAPPED: [Shape; 5] = [[480, 480, 16], [3000, 3000, 16], [16000, 36, 36], [36, 16000, 36], [36, 36, 40000]];
const OTHER_THIN: [(Routine, Shape); 10] = [
    (Gemm, [16000, 14, 14]),
    (Gemm, [14, 16000, 14]),
    (Gemm, [3000, 3000, 80]),
    (Gemm, [16000, 80, 80]),
    (Gemm, [80, 16000, 80]),
    (Gemm, [80, 80, 40000]),
    (Syrk, [160, 160, 16000]),
    (Getrf, [8000, 120, 120]),
    (Geqrf, [16000, 80, 80]),
    (Geqrf, [4000, 240, 240]),
];
/// Runs of up to this many seconds leave out the rarer routines, shapes and thread counts.
const BRIEF_SECONDS: f64 = 150.0;
/// Calls that GPUs may take can be this many times as long on the cores as others.
const GPU_SHARE: f64 = 4.0;
const SURVEYS: usize = 5;

fn names(routines: &[Routine]) -> impl Iterator<Item = RoutineName> {
    routines.iter().flat_map(|&routine| Precision::ALL.map(|precision| RoutineName(precision, routine)))
}

fn is_main(RoutineName(precision, routine): RoutineName) -> bool {
    precision == Precision::D && MAIN_ROUTINES.contains(&routine)
}

type Action = Box<dyn Fn(&mut Tuner) -> Result<()>>;

pub struct Step {
    pub title: String,
    /// About how long one of its timings takes.
    timing_seconds: f64,
    /// How many it needs at the least.
    timings: f64,
    /// Whether it is taken however little time there is.
    is_vital: bool,
    action: Action,
}

impl Step {
    /// Short calls get more than their share, since their repetitions are cheap.
    fn weight(&self) -> f64 {
        self.timings * self.timing_seconds.powf(0.75)
    }
}

pub struct Schedule {
    pub steps: Vec<Step>,
    host: Host,
    seconds: f64,
    core_gflops: f64,
}

impl Schedule {
    fn empty(host: &Host, seconds: f64, core_gflops: f64) -> Self {
        Self { steps: Vec::new(), host: host.clone(), seconds, core_gflops }
    }

    /// Everything, for a real machine.
    pub fn general(host: &Host, seconds: f64, core_gflops: f64) -> Self {
        let mut schedule = Self::empty(host, seconds, core_gflops);
        schedule.add_groundwork();
        let first_search = schedule.steps.len();
        let mapped = MAPPED.map(|shape| Case::new(double(Gemm), shape, host.threads));
        let others = OTHER_THIN.iter().filter(|_| !schedule.is_brief());
        let others = others.map(|&(routine, shape)| Case::new(double(routine), shape, host.threads));
        let thin: Vec<Case> = mapped.into_iter().chain(others).collect();
        let mut cases = [schedule.squares(), thin.clone()].concat();
        // Products come first, since the other routines are made of them.
        cases.sort_by_key(|case| case.routine.1 as usize);
        cases.iter().for_each(|case| schedule.add_cpu_steps(*case, mapped.contains(case)));
        for case in schedule.task_cases() {
            schedule.add_tasks(case);
            if !cases.contains(&case) {
                cases.push(case);
            }
        }
        let trials = schedule.gpu_trials();
        for &case in &trials {
            schedule.add(&format!("GPUs for {case}"), &[case], 10, move |tuner| tuner.try_gpus(&case));
        }
        let only_tried = trials.iter().filter(|case| !cases.contains(case));
        cases.iter().chain(only_tried).for_each(|&case| schedule.add_second_look(case));
        schedule.add_models(schedule.ladders(&thin), first_search);
        if !host.gpus.is_empty() {
            schedule.add_vital("GPUs for larger calls", &[], 1, |tuner| {
                names(&TASK_ROUTINES).for_each(|name| tuner.extend_gpus_upward(name));
                Ok(())
            });
        }
        cases.into_iter().for_each(|case| schedule.add_review(case));
        schedule
    }

    /// What the searches build on: a profile without old mistakes, the thresholds, and the speeds of blocks and kernels.
    fn add_groundwork(&mut self) {
        let (threads, most_flops) = (self.host.threads, self.most_flops());
        let middling = |order| [Case::new(double(Gemm), [order; 3], 1)];
        self.add_vital("the present entries", &middling(600), 150, move |tuner| {
            tuner.audit(most_flops / 2.0)?;
            tuner.try_default_thresholds()?;
            tuner.set_baseline();
            tuner.notes.timings.clear();
            Ok(())
        });
        let felt = TUNABLES.iter().filter(|tunable| threads >= tunable.least_threads);
        let is_searched =
            |tunable: &&Tunable| (tunable.is_main || !self.is_brief()) && self.affords_all(&tunable.basket(threads));
        let (tunables, others): (Vec<_>, Vec<_>) = felt.partition(is_searched);
        let others: Vec<_> = others.into_iter().filter(|tunable| self.affords_all(&tunable.basket(threads))).collect();
        self.add_vital("the other parameters", &[], 1, move |tuner| {
            others.iter().try_for_each(|tunable| tuner.try_default(tunable))
        });
        for &tunable in &tunables {
            // A rarer algorithm gets less time for each of its parameters.
            self.add(tunable.key, &tunable.basket(threads), if tunable.is_main { 15 } else { 8 }, |tuner| {
                tuner.tune_threshold(tunable)
            });
        }
        for (routine, order) in Panelled::ALL.into_iter().flat_map(|routine| PANEL_ORDERS.map(|order| (routine, order)))
        {
            let (title, basket) =
                (format!("panels of d{} {order}", routine.name()), panels::basket(routine, order, threads));
            if !self.is_brief() && self.affords_all(&basket) {
                self.add(&title, &basket, 8, move |tuner| tuner.tune_panel(routine, order));
            }
        }
        self.add("single-core blocks", &middling(300), 300, Tuner::measure_blocks);
        for tunable in tunables {
            self.add_vital(tunable.key, &tunable.basket(threads), if tunable.is_main { 4 } else { 1 }, |tuner| {
                tuner.confirm_threshold(tunable)
            });
        }
        self.add_vital("the task kernels", &middling(1500), 10, Tuner::model_kernels);
    }

    /// The square calls whose cache blocks are searched.
    fn squares(&self) -> Vec<Case> {
        let (threads, is_brief, mut cases) = (self.host.threads, self.is_brief(), Vec::new());
        for name @ RoutineName(precision, routine) in names(&[Gemm, Syrk, Potrf, Getrf, Geqrf]) {
            let counts = if is_brief && !is_main(name) || threads == 1 { vec![threads] } else { vec![1, threads] };
            let is_wanted = |order: &usize| match is_brief {
                true => is_main(name) || routine == Gemm && *order == 500,
                false => routine != Syrk || precision == Precision::D,
            };
            for count in counts {
                let share = if is_main(name) && count == threads { 1.0 } else { 0.15 };
                let squares = ORDERS.into_iter().filter(is_wanted).map(|order| Case::new(name, [order; 3], count));
                cases.extend(squares.filter(|case| self.affords(case, share)));
            }
        }
        cases
    }

    fn task_cases(&self) -> Vec<Case> {
        let (threads, has_gpus) = (self.host.threads, !self.host.gpus.is_empty());
        let routines = if self.is_brief() { &MAIN_ROUTINES[..] } else { &TASK_ROUTINES };
        let squares = |&routine| ORDERS[2..].iter().map(move |&order| Case::new(double(routine), [order; 3], threads));
        let is_wanted =
            |case: &Case| if has_gpus { self.affords(case, GPU_SHARE) } else { threads > 1 && self.affords(case, 0.2) };
        routines.iter().flat_map(squares).filter(is_wanted).collect()
    }

    /// For each routine and precision whose tiles are not searched, the two largest calls that the time allows.
    fn gpu_trials(&self) -> Vec<Case> {
        let searched = self.task_cases();
        let is_wanted =
            |name: &RoutineName| !self.host.gpus.is_empty() && searched.iter().all(|case| case.routine != *name);
        let largest = |name| {
            let squares = ORDERS[2..].iter().rev().map(move |&order| Case::new(name, [order; 3], self.host.threads));
            squares.filter(|case| self.affords(case, 1.0)).take(2)
        };
        names(&TASK_ROUTINES).filter(is_wanted).flat_map(largest).collect()
    }

    /// For each routine that gets a model, the calls to fit it to.
    fn ladders(&self, thin: &[Case]) -> Vec<Vec<Case>> {
        let is_wanted = |&name: &RoutineName| {
            is_main(name) || !self.is_brief() && (name.0 == Precision::D || MAIN_ROUTINES.contains(&name.1))
        };
        let main_share = if self.host.gpus.is_empty() { 0.7 } else { GPU_SHARE };
        let cases = |name| {
            let share = if is_main(name) { main_share } else { 0.05 };
            let squares = ladder(name, self.host.threads).filter(|case| self.affords(case, share));
            squares.chain(thin.iter().copied().filter(|case| case.routine == name)).collect()
        };
        names(&Routine::ALL).filter(is_wanted).map(cases).collect()
    }

    /// The tasks route alone, which is all that the simulator knows.
    pub fn simulated(host: &Host) -> Self {
        let mut schedule = Self::empty(host, f64::INFINITY, 1.0);
        schedule.add_vital("the task kernels", &[], 1, |tuner| {
            tuner.notes.timings.clear();
            tuner.model_kernels()
        });
        for routine in MAIN_ROUTINES {
            let cases: Vec<_> = ladder(double(routine), host.threads).filter(|case| case.shape[0] >= 500).collect();
            cases.iter().for_each(|&case| schedule.add_tasks(case));
            schedule.add_survey(cases.clone());
            schedule.add_fit(cases.clone());
            cases.into_iter().for_each(|case| schedule.add_review(case));
        }
        schedule
    }

    /// The calls of one program.
    pub fn for_calls(host: &Host, seconds: f64, core_gflops: f64, cases: &[Case]) -> Self {
        let mut schedule = Self::empty(host, seconds, core_gflops);
        for &case in cases {
            if !host.is_simulated {
                schedule.add_cpu_steps(case, case.routine.1 == Gemm);
                if case.threads > 1 {
                    schedule.add(&format!("cores for {case}"), &[case], 15, move |tuner| tuner.tune_cores(&case));
                }
            }
            let could_gain =
                case.threads > 1 && case.work().flops > 1e8 || !host.gpus.is_empty() && case.work().flops > 1e9;
            if Call::typical(case.routine, case.shape).is_some() && (could_gain || host.is_simulated) {
                schedule.add_tasks(case);
            }
        }
        cases.iter().filter(|_| !host.is_simulated).for_each(|&case| schedule.add_second_look(case));
        cases
            .iter()
            .filter(|case| !host.is_simulated || case.routine.1 != Trmm)
            .for_each(|&case| schedule.add_review(case));
        schedule
    }

    /// A guess, with the operands passing through memory at 10 GB/s.
    fn call_seconds(&self, case: &Case) -> f64 {
        1e-9 * (case.work().flops / (0.8 * self.core_gflops * case.threads as f64) + case.work().bytes / 10.0)
    }

    fn is_brief(&self) -> bool {
        self.seconds <= BRIEF_SECONDS
    }

    /// The most that one core is given in one call.
    fn most_flops(&self) -> f64 {
        1e9 * self.core_gflops * self.longest_call()
    }

    fn longest_call(&self) -> f64 {
        0.09 * (self.seconds / 60.0).sqrt()
    }

    fn affords(&self, case: &Case, share: f64) -> bool {
        self.call_seconds(case) <= share * self.longest_call() && case.work().bytes <= 4e9
    }

    fn affords_all(&self, basket: &[Case]) -> bool {
        basket.iter().all(|case| self.affords(case, 1.5))
    }

    fn add(
        &mut self,
        title: &str,
        cases: &[Case],
        timings: usize,
        action: impl Fn(&mut Tuner) -> Result<()> + 'static,
    ) {
        let count = cases.len().max(1) as f64;
        let timing_seconds = SAMPLE_SECONDS + cases.iter().map(|case| self.call_seconds(case)).sum::<f64>() / count;
        let (timings, action) = (count * timings as f64, Box::new(action));
        self.steps.push(Step {
            title: title.into(),
            timing_seconds,
            timings,
            is_vital: self.host.is_simulated,
            action,
        });
    }

    fn add_vital(
        &mut self,
        title: &str,
        cases: &[Case],
        timings: usize,
        action: impl Fn(&mut Tuner) -> Result<()> + 'static,
    ) {
        self.add(title, cases, timings, action);
        self.steps.last_mut().into_iter().for_each(|step| step.is_vital = true);
    }

    fn add_cpu_steps(&mut self, case: Case, is_mapped: bool) {
        let timings = match case.routine.1 {
            Gemm | Syrk => 50,
            // On one core these are recursions without a panel.
            Potrf | Getrf if case.threads == 1 => return,
            Trsm | Trmm => return,
            _ => 30,
        };
        self.add(&format!("blocks of {case}"), &[case], timings, move |tuner| tuner.tune_blocking(&case));
        if is_mapped && case.threads > 1 {
            self.add(&format!("partitions of {case}"), &[case], 50, move |tuner| tuner.map_partitions(&case));
        }
    }

    fn add_tasks(&mut self, case: Case) {
        let timings = if case.routine.1 == Geqrf { 60 } else { 35 };
        self.add(&format!("tasks of {case}"), &[case], timings, move |tuner| tuner.tune_tasks(&case));
    }

    fn add_second_look(&mut self, case: Case) {
        self.add_vital(&format!("{case} again"), &[case], 4, move |tuner| tuner.confirm_entry(&case));
    }

    /// Spreads the surveys among the steps from `first` on, and then fits the models to them.
    fn add_models(&mut self, ladders: Vec<Vec<Case>>, first: usize) {
        let (begun, ladders) = (self.fraction_before(first), ladders.into_iter().filter(|cases| !cases.is_empty()));
        let place = |survey| {
            let fraction = begun + (1.0 - begun) * survey as f64 / (SURVEYS - 1) as f64;
            (first..self.steps.len()).find(|&index| self.fraction_before(index) >= fraction).unwrap_or(self.steps.len())
        };
        for place in (0..SURVEYS).rev().map(place).collect::<Vec<_>>() {
            let later = self.steps.split_off(place);
            ladders.clone().for_each(|cases| self.add_survey(cases));
            self.steps.extend(later);
        }
        ladders.for_each(|cases| self.add_fit(cases));
    }

    fn add_survey(&mut self, cases: Vec<Case>) {
        let (title, most_flops) = (format!("{} by cores", cases[0].routine), self.most_flops());
        self.add_vital(&title, &cases.clone(), 2, move |tuner| tuner.survey(&cases, most_flops));
    }

    fn add_fit(&mut self, cases: Vec<Case>) {
        let title = format!("the model of {}", cases[0].routine);
        self.add_vital(&title, &cases.clone(), 1, move |tuner| tuner.fit_model(&cases));
    }

    fn add_review(&mut self, case: Case) {
        self.add(&format!("{case} beside the defaults"), &[case], 8, move |tuner| tuner.review(&case));
    }

    /// The fraction of the work that the steps before `index` are.
    pub fn fraction_before(&self, index: usize) -> f64 {
        let weight = |steps: &[Step]| steps.iter().map(Step::weight).sum::<f64>();
        weight(&self.steps[..index]) / weight(&self.steps)
    }

    /// Takes the next step with its share of the time that is left, or skips it if that is far too little.
    pub fn advance(&self, tuner: &mut Tuner, progress: &mut Progress) -> Result<()> {
        let rest = &self.steps[progress.steps_done..];
        let share = rest[0].weight() / rest.iter().map(Step::weight).sum::<f64>();
        let (allowance, start) =
            (share * (self.seconds - progress.seconds_spent).max(0.0), tuner.benchmarker.clock.now());
        if rest[0].is_vital || rest[0].timings * rest[0].timing_seconds <= 3.0 * allowance {
            tuner.benchmarker.allow(allowance);
            (rest[0].action)(tuner)?;
        } else {
            progress.steps_skipped += 1;
        }
        // An exhaustive search or a pause must not starve the later steps.
        progress.seconds_spent += (tuner.benchmarker.clock.now() - start).min(3.0 * allowance);
        progress.steps_done += 1;
        Ok(())
    }
}
