//! MKL's layers, log, error handler and code paths.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::own::tenon_set_verbose;
use super::pass_on;
use crate::abi::host::callers::choose_layer;
use crate::abi::process::{context, replace_context};
use crate::abi::xerbla;
use crate::context::threads::REQUESTS;
use crate::context::{Branch, Context, Reproducibility};

const THREADING_SEQUENTIAL: c_int = 1;
/// -1 until the program chooses, which is how threadpoolctl asks.
static THREADING_LAYER: AtomicI32 = AtomicI32::new(-1);

const CBWR_OFF: c_int = 0;
const CBWR_BRANCH_OFF: c_int = 1;
const CBWR_STRICT: c_int = 0x10000;
/// What `MKL_CBWR_Get` can be asked for.
const CBWR_BRANCH: c_int = 1;
const CBWR_ALL: c_int = !0;
const CBWR_INVALID_INPUT: c_int = -2;
const CBWR_UNSUPPORTED_BRANCH: c_int = -3;

services! {
    /// Overrides the variable MKL_INTERFACE_LAYER. Returns the layer now in force, or -1 for a bad code.
    #[export(service: mkl_set_interface_layer)]
    fn MKL_Set_Interface_Layer(code: c_int) -> c_int {
        pass_on("MKL_Set_Interface_Layer", [code, 0]);
        if !(0..4).contains(&code) {
            return -1;
        }
        choose_layer(code as u8);
        code
    }

    /// MKL_THREADING_SEQUENTIAL means one thread; all others mean Tenon's own pool. Returns the layer chosen so far.
    #[export(service: mkl_set_threading_layer)]
    fn MKL_Set_Threading_Layer(code: c_int) -> c_int {
        if (0..=4).contains(&code) {
            pass_on("MKL_Set_Threading_Layer", [code, 0]);
            THREADING_LAYER.store(code, Relaxed);
            REQUESTS.set_sequential(code == THREADING_SEQUENTIAL);
        }
        THREADING_LAYER.load(Relaxed)
    }

    /// Turns the log of calls on standard error on or off. Returns whether it was on, or -1 for a bad mode.
    #[export(service: mkl_verbose)]
    fn MKL_Verbose(mode: c_int) -> c_int {
        if (0..=2).contains(&mode) { tenon_set_verbose(mode) } else { -1 }
    }

    /// Overrides the variable MKL_CBWR for later calls. Returns 0, or an error if this processor cannot run the branch.
    #[export(service: mkl_cbwr_set)]
    fn MKL_CBWR_Set(setting: c_int) -> c_int {
        pass_on("MKL_CBWR_Set", [setting, 0]);
        let wanted = match Branch::with_code(setting & !CBWR_STRICT) {
            Some(branch) if branch.isa(context().isa()).is_some() => {
                Some(Reproducibility { branch, is_strict: setting & CBWR_STRICT != 0 })
            }
            None if matches!(setting, CBWR_OFF | CBWR_BRANCH_OFF) => None,
            _ => return CBWR_UNSUPPORTED_BRANCH,
        };
        if wanted != context().reproducibility() {
            replace_context(context().with_reproducibility(wanted));
        }
        0
    }

    /// The branch in force for MKL_CBWR_BRANCH, and for MKL_CBWR_ALL the flag MKL_CBWR_STRICT too.
    #[export(service: mkl_cbwr_get)]
    fn MKL_CBWR_Get(option: c_int) -> c_int {
        match (option, context().reproducibility()) {
            (CBWR_BRANCH | CBWR_ALL, None) => CBWR_BRANCH_OFF,
            (CBWR_ALL, Some(Reproducibility { branch, is_strict: true })) => branch.code | CBWR_STRICT,
            (CBWR_BRANCH | CBWR_ALL, Some(promise)) => promise.branch.code,
            _ => CBWR_INVALID_INPUT,
        }
    }

    /// The branch whose kernels MKL_CBWR_AUTO uses on this processor.
    #[export(service: mkl_cbwr_get_auto_branch)]
    fn MKL_CBWR_Get_Auto_Branch() -> c_int {
        Branch::of(Context::usual_isa()).code
    }

    /// Returns whether the instruction set in use is within `limit`. It does not change it.
    #[export(service: mkl_enable_instructions)]
    fn MKL_Enable_Instructions(limit: c_int) -> c_int {
        pass_on("MKL_Enable_Instructions", [limit, 0]);
        match context().isa().name() {
            "avx512" => limit > 2 && limit != 10,
            "avx2" => limit >= 2,
            _ => limit >= 0,
        }
        .into()
    }
}

/// Installs a handler for bad arguments, and returns the one before.
#[unsafe(no_mangle)]
extern "C" fn mkl_set_xerbla(handler: *mut c_void) -> *mut c_void {
    xerbla::install(handler)
}
