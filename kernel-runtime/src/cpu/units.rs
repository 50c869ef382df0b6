//! Lets rustc compile generated code on all its threads.
//!
//! rustc hands LLVM one codegen unit for each module, and counts a module inside a function, as a kernel's is,
//! to the function's own. A method, though, goes to the module of its type, and takes along the closure that it
//! calls. Were rustc to change this, builds would only take longer.

macro_rules! units {
    ($($module:ident)*) => {$(
        /// One codegen unit.
        pub mod $module {
            /// Stands for its module.
            pub struct Unit;

            impl Unit {
                /// Runs `code` as a function of its own.
                #[inline(never)]
                pub fn run<T>(code: impl FnOnce() -> T) -> T {
                    code()
                }
            }
        }
    )*};
}

units!(unit0 unit1 unit2 unit3 unit4 unit5 unit6 unit7 unit8 unit9 unit10 unit11 unit12 unit13 unit14 unit15);
