//! Prints disassembled code as LLVM's machine IR, and runs its late passes on that.
//!
//! The assembler gives each instruction's operands in the order of the machine IR. What is left is to name the
//! generic opcode instead of the target's, and to add the implicit operands.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use kernel_gcn::{Decoded, Format, GcnTarget, Instruction, Opcode, Operand, Type, decode, flag};

use crate::listing::{Assembled, Entry, Line, Listing};
use crate::llvm;

const PASSES: &str = "-run-pass=si-insert-waitcnts,post-RA-hazard-rec,amdgpu-wait-sgpr-hazards";

/// Describes the first change that the passes make to each entry point, given the lines that it `keeps`.
pub fn changes(listing: &Listing, entries: &[Entry], keeps: impl Fn(&str) -> bool) -> Vec<String> {
    let mut module = String::from("--- |\n");
    for number in 0..entries.len() {
        writeln!(module, "  define amdgpu_kernel void @k{number}() {{ ret void }}").unwrap();
    }
    let mut known = HashMap::new();
    let bodies: Vec<String> = entries.iter().map(|entry| body(listing, entry, &keeps, &mut known)).collect();
    for (number, body) in bodies.iter().enumerate() {
        let info = "machineFunctionInfo:\n  isEntryFunction: true";
        write!(module, "...\n---\nname: k{number}\n{info}\nbody: |\n{body}").unwrap();
    }
    let cpu = format!("-mcpu={}", listing.target);
    let arguments = ["-x=mir", "-mtriple=amdgcn-amd-amdhsa", &cpu, "-mattr=-real-true16", PASSES, "-o=-"];
    let output = llvm("llc", &arguments, &[], &(module + "...\n"));
    let results: Vec<&str> =
        output.split("\nbody:").skip(1).map(|text| text.split("\n...").next().unwrap()).collect();
    assert_eq!(results.len(), entries.len());

    let compare = |((entry, ours), theirs): ((&Entry, &String), &str)| {
        let (ours, theirs) = (instructions(ours), instructions(theirs));
        let at =
            (0..theirs.len()).find(|&at| ours.get(at).map(|line| gist(line)) != Some(gist(theirs[at])))?;
        let context = theirs[at.saturating_sub(6)..(at + 2).min(theirs.len())].join("\n  ");
        Some(format!("{}: LLVM wants `{}` in\n  {context}", entry.place(), theirs[at]))
    };
    entries.iter().zip(&bodies).zip(results).filter_map(compare).collect()
}

fn instructions(body: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = body
        .lines()
        .map(|line| line.trim().trim_start_matches("early-clobber "))
        .filter(|line| line.starts_with(|c: char| c == '$' || c.is_ascii_uppercase()))
        .collect();
    // An optimisation, which frees a wave's registers before its last stores finish.
    while let Some(at) = lines.iter().position(|line| line.starts_with("S_SENDMSG 3")) {
        lines.drain(at - usize::from(lines[at - 1] == "S_NOP 0")..=at);
    }
    lines
}

/// The opcode, and the count if it is a wait.
fn gist(line: &str) -> &str {
    match line.split_once(" = ").map_or(line, |(_, rest)| rest) {
        wait if wait.starts_with("S_WAIT") || wait.starts_with("S_NOP") => {
            wait.split(", implicit").next().unwrap()
        }
        other => other.split(' ').next().unwrap(),
    }
}

/// The address that a line branches to.
fn goal(line: &Line) -> Option<i64> {
    let is_branch = line.text.starts_with("s_branch") || line.text.starts_with("s_cbranch");
    is_branch.then(|| line.address + 4 + 4 * i64::from(i16::from_le_bytes([line.bytes[0], line.bytes[1]])))
}

fn body<'a>(
    listing: &Listing,
    entry: &'a Entry,
    keeps: impl Fn(&str) -> bool,
    known: &mut HashMap<&'a str, String>,
) -> String {
    let mut blocks = BTreeMap::from([(entry.lines[0].address, 0)]);
    for pair in entry.lines.windows(2).filter(|pair| goal(&pair[0]).is_some() || pair[0].text == "s_endpgm") {
        blocks.insert(pair[1].address, 0);
    }
    blocks.extend(entry.lines.iter().filter_map(goal).map(|address| (address, 0)));
    blocks.values_mut().zip(0..).for_each(|(number, next)| *number = next);

    let mut text = String::new();
    for line in &entry.lines {
        if let Some(number) = blocks.get(&line.address) {
            writeln!(text, "  bb.{number}:").unwrap();
        }
        if keeps(&line.text) {
            let instruction = known
                .entry(&line.text)
                .or_insert_with(|| print(listing.target, &listing.assembled[&line.text]));
            let label = goal(line).map(|address| format!("%bb.{}", blocks[&address])).unwrap_or_default();
            writeln!(text, "    {}", instruction.replace("LABEL", &label)).unwrap();
        }
    }
    text
}

fn print(target: GcnTarget, assembled: &Assembled) -> String {
    let (decoded, _) = decode(target, &assembled.bytes).unwrap();
    let first = &decoded.instructions()[0];
    let operand = |text: &String| match text.split_once(':').unwrap() {
        _ if first.opcode.is(flag::BRANCH) => "LABEL".to_string(),
        ("Reg", name) => {
            format!("${}", name.to_lowercase().replace("_gfx9plus", "").replace("_gfx11plus", ""))
        }
        (_, number) => number.to_string(),
    };
    let mut operands: Vec<String> = assembled.operands.iter().map(operand).collect();
    if first.modifiers.dpp.is_some() && target.is_rdna() {
        // Only the target's own opcodes can fetch from inactive lanes.
        operands.pop();
    }
    let (name, is_short) = match decoded {
        Decoded::Single(_) => (generic_name(target, first, &assembled.opcode), first.is_short(target)),
        Decoded::Dual(_) => (assembled.opcode.clone(), true),
    };
    let mut explicit_results = 0;
    for instruction in decoded.instructions() {
        let types = instruction.opcode.info().dst.iter().zip(instruction.dst);
        explicit_results +=
            types.filter(|&(ty, dst)| dst != Operand::Off && !(is_short && *ty == Type::Mask)).count();
        for implicit in implicit_operands(instruction, is_short) {
            if !operands.iter().any(|operand| operand == implicit) {
                operands.push(implicit.into());
            }
        }
    }
    let (results, sources) = operands.split_at(explicit_results);
    let assignment = if results.is_empty() { String::new() } else { results.join(", ") + " = " };
    format!("{assignment}{name} {}", sources.join(", ")).trim_end().into()
}

fn implicit_operands(instruction: &Instruction, is_short: bool) -> impl Iterator<Item = &'static str> {
    let (opcode, info) = (instruction.opcode, instruction.opcode.info());
    let is_vector = opcode.is_valu() || opcode.is_vmem() || info.format == Format::Lds;
    let ignores_exec = matches!(opcode, Opcode::VReadlaneB32 | Opcode::VWritelaneB32);
    let operands = [
        (opcode.is(flag::SETS_EXEC), "implicit-def $exec"),
        (opcode.is(flag::SETS_SCC), "implicit-def $scc"),
        (is_short && info.dst.contains(&Type::Mask), "implicit-def $vcc"),
        (opcode.is(flag::USES_SCC), "implicit $scc"),
        (opcode.is_valu(), "implicit $mode"),
        (opcode.is(flag::USES_VCC) || is_short && info.src.contains(&Type::Mask), "implicit $vcc"),
        (info.format == Format::Lds, "implicit $m0"),
        (is_vector && !ignores_exec || opcode.is(flag::USES_EXEC), "implicit $exec"),
        (info.format == Format::Scratch, "implicit $flat_scr"),
    ];
    operands.into_iter().filter(|operand| operand.0).map(|operand| operand.1)
}

/// LLVM's generic opcodes mostly have gfx9's names, and the suffix of their form.
fn generic_name(target: GcnTarget, instruction: &Instruction, specific: &str) -> String {
    use Opcode::*;
    let opcode = instruction.opcode;
    let oldest = opcode.mnemonic(GcnTarget::Gfx942).to_uppercase();
    if opcode.is(flag::MATRIX) {
        let form = if instruction.dst[0] == instruction.src[2] { "twoaddr" } else { "threeaddr" };
        return specific.split("_gfx").next().unwrap().replace("twoaddr", form)
            + if target.is_rdna() { "" } else { "_vgprcd_e64" };
    }
    if opcode.info().format != Format::Valu {
        let stem = specific.rsplit_once('_').unwrap().0.trim_end_matches("_VE");
        let renamed = stem
            .strip_prefix(&opcode.mnemonic(target).to_uppercase())
            .filter(|_| opcode.exists(GcnTarget::Gfx942));
        return renamed.map_or(stem.into(), |form| oldest + form);
    }
    let is_newest = target == GcnTarget::Gfx1201;
    let stem = match opcode {
        VReadlaneB32 | VWritelaneB32 | VReadfirstlaneB32 | VFmaakF32 | VFmamkF32 => return oldest,
        VAddcCoU32 | VSubbCoU32 | VSubbrevCoU32 => oldest.replace("_CO", ""),
        VMadU64U32 if target == GcnTarget::Gfx1100 => oldest + "_gfx11",
        VAddF64 | VMulF64 | VLshlrevB64 if is_newest => oldest + "_pseudo",
        VMinF64 | VMaxF64 if is_newest => opcode.mnemonic(target).to_uppercase(),
        VAlignbitB32 if !target.is_rdna() => oldest + "_opsel",
        VAlignbitB32 | VCvtF16F32 | VCvtF32F16 if target.is_rdna() => oldest + "_fake16",
        _ if opcode.is(flag::SETS_EXEC) => oldest + "_nosdst",
        _ => oldest,
    };
    match instruction.modifiers.dpp {
        Some(_) => stem + "_dpp",
        None if instruction.modifiers.sdwa.is_some() => stem + "_sdwa",
        None => stem + if instruction.is_short(target) { "_e32" } else { "_e64" },
    }
}
