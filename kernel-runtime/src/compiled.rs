//! What the macro embeds for one kernel.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use kernel_ir::plan::LaunchPlan;
use kernel_ir::{Op, PtxTarget};

use crate::GcnTarget;
use crate::cpu::CpuCode;

/// A kernel's code for every device. Each kernel, or instance of a generic one, is a `static` of this type.
pub struct Compiled {
    pub(crate) name: &'static str,
    pub(crate) workgroup: [u32; 3],
    pub(crate) cluster: [u32; 3],
    ir: &'static [u8],
    pub(crate) cpu: CpuCode,
    /// The oldest target first.
    pub(crate) ptx: &'static [(PtxTarget, GpuCode<str>)],
    pub(crate) gcn: &'static [(GcnTarget, GpuCode<[u8]>)],
    decoded: OnceLock<Box<kernel_ir::Kernel>>,
    pub(crate) dumped: AtomicBool,
}

/// PTX text or a code object, and how to launch its entry points.
pub struct GpuCode<Image: ?Sized + 'static> {
    /// What the driver loads.
    pub image: &'static Image,
    /// A serialised [`LaunchPlan`].
    pub plan: &'static [u8],
}

impl<Image: ?Sized> GpuCode<Image> {
    pub(crate) fn launch_plan(&self) -> LaunchPlan {
        LaunchPlan::from_bytes(self.plan).expect("the macro and the runtime are of one release")
    }
}

impl Compiled {
    /// Gathers the code that was compiled from `ir`. It runs only through the unsafe `Kernel::new`.
    pub const fn new(
        name: &'static str,
        [workgroup, cluster]: [[u32; 3]; 2],
        ir: &'static [u8],
        cpu: CpuCode,
        ptx: &'static [(PtxTarget, GpuCode<str>)],
        gcn: &'static [(GcnTarget, GpuCode<[u8]>)],
    ) -> Compiled {
        Compiled {
            name,
            workgroup,
            cluster,
            ir,
            cpu,
            ptx,
            gcn,
            decoded: OnceLock::new(),
            dumped: AtomicBool::new(false),
        }
    }

    /// The unoptimised IR, decoded on first use.
    pub(crate) fn ir(&self) -> &kernel_ir::Kernel {
        let decode = || kernel_ir::Kernel::from_bytes(self.ir).expect("the macro embeds valid IR");
        self.decoded.get_or_init(|| Box::new(decode()))
    }

    /// Whether the kernel has a `println!`.
    pub(crate) fn prints(&self) -> bool {
        self.ir().body.any(&|op| matches!(op, Op::Print { .. }))
    }

    /// The newest text that is no newer than `target`.
    pub(crate) fn ptx(&self, target: PtxTarget) -> Option<&'static GpuCode<str>> {
        self.ptx.iter().rfind(|(built_for, _)| *built_for <= target).map(|(_, code)| code)
    }

    /// The code object for `target`, or why there is none.
    pub(crate) fn gcn(&self, target: GcnTarget) -> Result<&'static GpuCode<[u8]>, String> {
        let found = self.gcn.iter().find(|(built_for, _)| *built_for == target);
        found.map(|(_, code)| code).ok_or_else(|| {
            let built: Vec<_> = self.gcn.iter().map(|(target, _)| target.name()).collect();
            format!(
                "kernel `{}` has no code for {name}, only for [{}]; turn on kernel-runtime's `{name}` feature",
                self.name,
                built.join(", "),
                name = target.name(),
            )
        })
    }
}
