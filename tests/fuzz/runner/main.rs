//! The program that `../cpu.rs` builds around a batch of kernels: `runner SEED FORM`.
//!
//! It reads an argument block, and then each buffer with the offset of its address in the block. It writes each
//! buffer, and then the words of the fault if there is one.

#[path = "../../support/guarded.rs"]
mod guarded;
#[macro_use]
mod plain;

use std::io::{Read, Write};
use std::time::Duration;

use kernel_runtime::cpu::{self, CpuCode};

use guarded::Guarded;

/// Defines `find`, which gives a seed's forms, its workgroup's size and its plain work-item.
macro_rules! kernels {
    ($($seed:literal $module:ident)*) => {
        fn find(seed: u64) -> (CpuCode, [usize; 3], unsafe fn(*const u8)) {
            match seed {
                $($seed => ($module::forms::CODE, $module::plain::WORKGROUP, $module::plain::work_item),)*
                _ => panic!("the batch has no such seed"),
            }
        }
    };
}

include!(env!("FUZZ_BATCH"));

fn read_number() -> Option<usize> {
    let mut bytes = [0; size_of::<usize>()];
    std::io::stdin().read_exact(&mut bytes).ok().map(|()| usize::from_ne_bytes(bytes))
}

fn read_bytes() -> Vec<u8> {
    let mut bytes = vec![0; read_number().unwrap()];
    std::io::stdin().read_exact(&mut bytes).unwrap();
    bytes
}

fn main() {
    std::thread::spawn(|| {
        std::thread::sleep(Duration::from_secs(120));
        eprintln!("the kernel hangs");
        std::process::exit(1);
    });
    let (seed, form) = (std::env::args().nth(1).unwrap().parse().unwrap(), std::env::args().nth(2).unwrap());
    let (code, workgroup, work_item) = find(seed);
    let (mut block, mut buffers) = (read_bytes(), Vec::new());
    while let Some(offset) = read_number() {
        let mut buffer = Guarded::new(&read_bytes(), (seed as usize + buffers.len()) % 4 != 0);
        block[offset..][..8].copy_from_slice(&(buffer.bytes().as_mut_ptr() as u64).to_ne_bytes());
        buffers.push(buffer);
    }
    let block = block.as_ptr();
    // SAFETY: a block starts with the number of workgroups along each axis.
    let count = unsafe { block.cast::<[usize; 3]>().read_unaligned() };

    let fault = match code.entries.iter().find(|entry| entry.form.name() == form) {
        Some(entry) => {
            // SAFETY: the fuzzer builds only forms that this CPU has, and laid the block out for this kernel.
            let run = |workgroups| unsafe { cpu::run(&code, entry, block, workgroups, &|_, _| {}) };
            // Grids this small would never be cut into batches otherwise.
            let total = count.iter().product::<usize>() as u64;
            let batch = [total, 1, 2, 3, total][seed as usize % 5];
            let outcome = (0..total).step_by(batch as usize).try_for_each(|first| run(first..total.min(first + batch)));
            outcome.err().map(|fault| {
                let head = [fault.span, fault.message, fault.local_index].map(u64::from);
                [&head[..], &fault.workgroup, &fault.arguments].concat()
            })
        }
        None => {
            assert_eq!(form, "plain", "the kernel lacks that form");
            // SAFETY: likewise.
            let run = || plain::for_each_work_item(workgroup, count, &|| unsafe { work_item(block) });
            std::panic::catch_unwind(run).err().map(|_| vec![1])
        }
    };
    let mut out = std::io::stdout();
    for buffer in &mut buffers {
        assert!(buffer.is_intact(), "a stray write");
        out.write_all(buffer.bytes()).unwrap();
    }
    fault.iter().flatten().for_each(|word| out.write_all(&word.to_ne_bytes()).unwrap());
}
