//! The built-in types and functions, written in the kernel language itself and parsed when first named.
//!
//! A function with an empty body is an intrinsic, which lowering knows by its name. A method is a function
//! whose first parameter is the receiver. The signatures are looser than those that rustc checks calls against.

/// Entries are `"name" { item }`. Several names may share an item, whose own name does not matter.
macro_rules! library {
    ($(#[$doc:meta])* $table:ident: $($($name:literal)|+ { $($item:tt)* })*) => {
        $(#[$doc])*
        pub fn $table(name: &str) -> Option<&'static str> {
            match name {
                $($($name)|+ => Some(stringify!($($item)*)),)*
                _ => None,
            }
        }
    };
}

mod bulk;

library! {
    /// The plain part of what `kernel_runtime::lang` defines.
    basic:
    "Dim3" { #[derive(PartialEq)] struct Dim3 { x: usize, y: usize, z: usize } }
    "global_id" | "local_id" | "workgroup_id" | "workgroup_size" | "workgroup_count" | "global_size" {
        fn f() -> Dim3 {}
    }
    "local_index" | "workgroup_index" | "global_index" | "lane_id" | "wave_id" | "wave_size" { fn f() -> usize {} }
    "cast" { fn f<U, T>(value: T) -> U {} }
    "shared" { fn f<T>() -> &mut T {} }
    "barrier" | "wave::barrier" { fn f() {} }

    "AtomicOrder" { #[derive(PartialEq)] enum AtomicOrder { Relaxed, Acquire, Release, AcqRel } }
    "AtomicScope" { #[derive(PartialEq, PartialOrd)] enum AtomicScope { Workgroup, Device } }
    "fence" { fn f(scope: AtomicScope) {} }
    "atomic_add" | "atomic_sub" | "atomic_min" | "atomic_max" | "atomic_and" | "atomic_or" | "atomic_xor"
    | "atomic_swap" { fn f<T>(place: &mut T, value: T) -> T {} }
    "atomic_add_with" | "atomic_sub_with" | "atomic_min_with" | "atomic_max_with" | "atomic_and_with"
    | "atomic_or_with" | "atomic_xor_with" | "atomic_swap_with" {
        fn f<T>(place: &mut T, value: T, order: AtomicOrder, scope: AtomicScope) -> T {}
    }
    "atomic_compare_exchange" { fn f<T>(place: &mut T, expected: T, new: T) -> T {} }
    "atomic_compare_exchange_with" {
        fn f<T>(place: &mut T, expected: T, new: T, order: AtomicOrder, scope: AtomicScope) -> T {}
    }
    "atomic_load" { fn f<T>(place: &T) -> T {} }
    "atomic_load_with" { fn f<T>(place: &T, order: AtomicOrder, scope: AtomicScope) -> T {} }
    "atomic_store" { fn f<T>(place: &mut T, value: T) {} }
    "atomic_store_with" { fn f<T>(place: &mut T, value: T, order: AtomicOrder, scope: AtomicScope) {} }

    "Sum" | "Product" | "Min" | "Max" | "And" | "Or" | "Xor" { struct Operator; }
    "wave::reduce" | "wave::inclusive_scan" | "wave::exclusive_scan" | "workgroup::reduce"
    | "workgroup::inclusive_scan" | "workgroup::exclusive_scan" { fn f<T, C>(op: C, value: T) -> T {} }
    "wave::any" | "wave::all" | "workgroup::any" | "workgroup::all" { fn f(condition: bool) -> bool {} }
    "wave::broadcast" | "workgroup::broadcast" | "wave::shuffle" | "wave::shuffle_xor" | "wave::shuffle_up"
    | "wave::shuffle_down" { fn f<T>(value: T, lane: usize) -> T {} }
    "wave::clustered_reduce" { fn f<T, C>(op: C, value: T, size: usize) -> T {} }
    "wave::partitioned_reduce" | "wave::partitioned_inclusive_scan" | "wave::partitioned_exclusive_scan" {
        fn f<T, C, K>(op: C, value: T, key: K) -> T {}
    }
    "wave::ballot" { fn f(condition: bool) -> u32 {} }
    "wave::match_any" { fn f<K>(key: K) -> u32 {} }
}

library! {
    /// What a kernel can name of `core`.
    standard:
    "Option" { struct Option<T> { is_some: bool, value: T } }
    "Range" | "RangeInclusive" { #[derive(PartialEq)] struct Range<T> { start: T, end: T } }
    "mem::swap" { fn f<T>(a: &mut T, b: &mut T) { let held = *a; *a = *b; *b = held; } }
    "mem::replace" { fn f<T>(place: &mut T, value: T) -> T { let old = *place; *place = value; old } }
    "mem::size_of" { fn f<T>() -> usize {} }
    "cmp::min" { fn f<T>(a: T, b: T) -> T { if b < a { b } else { a } } }
    "cmp::max" { fn f<T>(a: T, b: T) -> T { if b < a { a } else { b } } }
    "Default::default" { fn f<T>() -> T {} }
}

library! {
    /// Methods, and what the rest of the library and the compiler build on.
    hidden:
    "checking" { fn f() -> bool {} }
    "subslice" { fn f<T>(slice: &[T], start: usize, len: usize) -> &[T] {} }
    "RangeFrom" { struct RangeFrom<T> { start: T } }
    "RangeTo" | "RangeToInclusive" { struct RangeTo<T> { end: T } }
    "RangeFull" { struct RangeFull; }

    "any.clone" { fn f<T>(value: &T) -> T { *value } }
    "any.into" { fn f<T, U>(value: T) -> U {} }
    "any.into_iter" { fn f<I>(inner: I) -> Iter<I> { Iter { inner } } }

    "Option.is_some" { fn f<T>(option: &Option<T>) -> bool { option.is_some } }
    "Option.is_none" { fn f<T>(option: &Option<T>) -> bool { !option.is_some } }
    "Option.unwrap" {
        fn f<T>(option: Option<T>) -> T {
            assert!(option.is_some, "called `Option::unwrap()` on a `None` value");
            option.value
        }
    }
    "Option.unwrap_or" {
        fn f<T>(option: Option<T>, default: T) -> T { if option.is_some { option.value } else { default } }
    }
    "Option.unwrap_or_default" {
        fn f<T>(option: Option<T>) -> T { if option.is_some { option.value } else { Default::default() } }
    }
    "Option.or" { fn f<T>(a: Option<T>, b: Option<T>) -> Option<T> { if a.is_some { a } else { b } } }
    "Option.copied" | "Option.cloned" {
        fn f<T>(option: Option<&T>) -> Option<T> { if option.is_some { Some(*option.value) } else { None } }
    }
    "Option.take" { fn f<T>(option: &mut Option<T>) -> Option<T> { mem::replace(option, None) } }
    "Option.eq" {
        fn f<T>(a: Option<T>, b: Option<T>) -> bool { a.is_some == b.is_some && (!a.is_some || a.value == b.value) }
    }
    "bool.then_some" { fn f<T>(is_some: bool, value: T) -> Option<T> { Option { is_some, value } } }

    "slice.len" { fn f<T>(slice: &[T]) -> usize {} }
    "slice.is_empty" { fn f<T>(slice: &[T]) -> bool { slice.len() == 0 } }
    "slice.as_slice" { fn f<T>(slice: &[T]) -> &[T] { slice } }
    "slice.as_mut_slice" { fn f<T>(slice: &mut [T]) -> &mut [T] { slice } }
    "slice.as_flattened" | "slice.as_flattened_mut" { fn f<T, const N: usize>(slice: &[[T; N]]) -> &[T] {} }
    "slice.iter" { fn f<T>(inner: &[T]) -> Iter<&[T]> { Iter { inner } } }
    "slice.iter_mut" { fn f<T>(inner: &mut [T]) -> Iter<&mut [T]> { Iter { inner } } }
    "slice.chunks_exact" | "slice.chunks_exact_mut" {
        fn f<T>(slice: &[T], size: usize) -> Chunks<&[T]> {
            assert!(size != 0, "chunk size must be non-zero");
            Chunks { slice, size }
        }
    }
    "slice.get" | "slice.get_mut" {
        fn f<T>(slice: &[T], index: usize) -> Option<&T> { if index < slice.len() { Some(&slice[index]) } else { None } }
    }
    "slice.first" | "slice.first_mut" { fn f<T>(slice: &[T]) -> Option<&T> { slice.get(0) } }
    "slice.last" | "slice.last_mut" { fn f<T>(slice: &[T]) -> Option<&T> { slice.get(slice.len() - 1) } }
    "slice.swap" { fn f<T>(slice: &mut [T], a: usize, b: usize) { mem::swap(&mut slice[a], &mut slice[b]) } }
    "slice.reverse" {
        fn f<T>(slice: &mut [T]) { for k in 0..slice.len() / 2 { slice.swap(k, slice.len() - 1 - k); } }
    }
    "slice.fill" { fn f<T>(slice: &mut [T], value: T) { for cell in slice { *cell = value; } } }
    "slice.copy_from_slice" {
        fn f<T>(to: &mut [T], from: &[T]) {
            assert!(
                to.len() == from.len(),
                "copy_from_slice: source slice length ({}) does not match destination slice length ({})",
                from.len(),
                to.len()
            );
            for (to, from) in to.iter_mut().zip(from) { *to = *from; }
        }
    }
    "slice.split_at" | "slice.split_at_mut" {
        fn f<T>(slice: &[T], mid: usize) -> (&[T], &[T]) {
            assert!(mid <= slice.len(), "mid > len");
            (subslice(slice, 0, mid), subslice(slice, mid, slice.len() - mid))
        }
    }
    "slice.contains" {
        fn f<T>(slice: &[T], wanted: &T) -> bool {
            let mut found = false;
            for element in slice { found |= *element == *wanted; }
            found
        }
    }
    "slice.eq" {
        fn f<T>(a: &[T], b: &[T]) -> bool {
            let mut same = a.len() == b.len();
            for (a, b) in a.iter().zip(b) { same &= *a == *b; }
            same
        }
    }

    "RangeFull.index" { fn f<T>(slice: &[T], _: RangeFull) -> &[T] { slice } }
    "RangeFrom.index" {
        fn f<T>(slice: &[T], RangeFrom { start }: RangeFrom<usize>) -> &[T] {
            let len = slice.len();
            assert!(start <= len, "range start index {start} out of range for slice of length {len}");
            subslice(slice, start, len - start)
        }
    }
    "RangeTo.index" {
        fn f<T>(slice: &[T], RangeTo { end }: RangeTo<usize>) -> &[T] {
            let len = slice.len();
            assert!(end <= len, "range end index {end} out of range for slice of length {len}");
            subslice(slice, 0, end)
        }
    }
    "RangeToInclusive.index" {
        fn f<T>(slice: &[T], RangeToInclusive { end }: RangeToInclusive<usize>) -> &[T] {
            let len = slice.len();
            assert!(end < len, "range end index {end} out of range for slice of length {len}");
            subslice(slice, 0, end + 1)
        }
    }
    "Range.index" {
        fn f<T>(slice: &[T], Range { start, end }: Range<usize>) -> &[T] {
            let _ = (&slice[start..], &slice[..end]);
            assert!(start <= end, "slice index starts at {start} but ends at {end}");
            subslice(slice, start, end - start)
        }
    }
    "RangeInclusive.index" {
        fn f<T>(slice: &[T], RangeInclusive { start, end }: RangeInclusive<usize>) -> &[T] {
            let _ = (&slice[start..], &slice[..=end]);
            &slice[start..end + 1]
        }
    }
    "Range.contains" { fn f<T>(range: &Range<T>, x: &T) -> bool { (range.start <= *x) & (*x < range.end) } }
    "RangeInclusive.contains" {
        fn f<T>(range: &RangeInclusive<T>, x: &T) -> bool { (range.start <= *x) & (*x <= range.end) }
    }
    "Range.is_empty" { fn f<T>(range: &Range<T>) -> bool { !(range.start < range.end) } }

    "Iter" | "Rev" | "Enumerate" | "Copied" { struct Adaptor<I> { inner: I } }
    "StepBy" | "Take" | "Skip" { struct Adaptor<I> { inner: I, amount: usize } }
    "Chunks" { struct Chunks<S> { slice: S, size: usize } }
    "Zip" { struct Zip<A, B> { a: A, b: B } }
    "iterator.rev" { fn f<I>(inner: I) -> Rev<I> { Rev { inner } } }
    "iterator.enumerate" { fn f<I>(inner: I) -> Enumerate<I> { Enumerate { inner } } }
    "iterator.copied" | "iterator.cloned" { fn f<I>(inner: I) -> Copied<I> { Copied { inner } } }
    "iterator.zip" { fn f<A, B>(a: A, b: B) -> Zip<A, B> { Zip { a, b } } }
    "iterator.take" { fn f<I>(inner: I, amount: usize) -> Take<I> { Take { inner, amount } } }
    "iterator.skip" { fn f<I>(inner: I, amount: usize) -> Skip<I> { Skip { inner, amount } } }
    "iterator.step_by" {
        fn f<I>(inner: I, amount: usize) -> StepBy<I> {
            assert!(amount != 0, "assertion failed: step != 0");
            StepBy { inner, amount }
        }
    }
}

/// What `kernel_runtime::lang` defines.
pub fn runtime(name: &str) -> Option<&'static str> {
    basic(name).or_else(|| bulk::runtime(name))
}

/// The text of any entry.
pub fn entry(name: &str) -> Option<&'static str> {
    runtime(name).or_else(|| standard(name)).or_else(|| hidden(name)).or_else(|| bulk::hidden(name))
}

/// Whether the library's type `name` is an iterator.
pub fn is_iterator(name: &str) -> bool {
    let adaptors = ["Iter", "Rev", "Enumerate", "Copied", "StepBy", "Take", "Skip", "Chunks", "Zip"];
    adaptors.contains(&name) || ["Range", "RangeInclusive", "RangeFrom"].contains(&name)
}
