//! Decides what NVRTC is given of a source, and tries again where its answer shows a better way.
//!
//! 1. A source with no sign of host code is compiled as it is written.
//! 2. Otherwise, or if that fails for want of something that nvcc has, the host's code is
//!    [pruned](kiln_source::prune) and its headers are [replaced](super::host_headers). This is
//!    repeated while the compiler has news: a macro of the toolkit that kiln had guessed wrongly,
//!    or an error in a declaration that device code can do without.
//! 3. If that fails too, the source may be one that only NVRTC takes, whose kernels use unmarked
//!    functions and variables. Then only what nothing mentions is left out.
//!
//! Most sources take one compile. One that fails ends in the compiler's front end, which is quick.

use std::cell::RefCell;
use std::collections::BTreeMap;

use kiln_source::declarations::{self, Declarations};
use kiln_source::includes::{Target, Tree};
use kiln_source::macros::{self, Expansion};
use kiln_source::outline::Outline;
use kiln_source::prune::{Depth, Fault, Pruned, Rejected};
use kiln_source::render::{self, Copies};
use kiln_source::{Text, launches, lex};

use super::compile::{Answer, Compilation, Request};
use super::host_headers::{self, Family};
use super::{explain, standard};
use crate::Result;
use crate::cache::Dependencies;
use crate::format::{Diagnostic, Severity, log};

/// How often the pruned source is compiled at most.
const MAX_ROUNDS: usize = 10;

/// The start of a message in which the compiler tells a macro's value.
const MACRO_REPORT: &str = "__kiln_macro ";

const SYSTEM_MACROS: &str = "#define __linux__ 1\n#define __unix__ 1\n";

/// Parts of NVRTC's errors for code that needs something of the host.
const LACKS: [&str; 18] = [
    "qualified name is not allowed",
    "must have a constant value",
    "no storage class",
    "\"register\"",
    "is undefined",
    "has no member",
    "has no \"",
    "is not a template",
    "not a type name",
    "must be a class or namespace name",
    "must be a namespace name",
    "not a class or struct name",
    "incomplete type",
    "dynamic initialization",
    "JIT mode",
    "__host__",
    "host function",
    "was not found",
];

#[derive(Clone, Copy, Default, PartialEq)]
enum Way {
    #[default]
    AsWritten,
    Pruned,
    Lenient,
}

/// How to make the next attempt.
#[derive(Clone, Default)]
struct Plan {
    way: Way,
    /// The toolkit's macros that conditions test, and their values if they are defined.
    macros: BTreeMap<String, Option<String>>,
    rejected: Rejected,
    /// The names that went with each rejected declaration, and the error that it had.
    causes: Vec<(Vec<String>, Diagnostic)>,
    /// Instances that host code launches and that did not compile. `None` stands for all.
    failed_launches: Vec<Option<String>>,
    /// Whether `int64_t` must stay `long long`, as libcu++ has it.
    keeps_long_long: bool,
    /// Whether to define `__linux__`, for a source that refuses an unknown system.
    names_system: bool,
    warnings: Vec<Diagnostic>,
}

impl Plan {
    /// When conditions change, the source has other declarations than those that failed.
    fn forget_declarations(&mut self) {
        self.rejected = Rejected::default();
        self.causes.clear();
        self.failed_launches.clear();
        self.warnings.clear();
    }
}

pub(super) struct Attempt {
    pub request: Request,
    pub answer: Answer,
    pub declarations: Declarations,
    /// The instances in the request that only host code's launches asked for.
    pub launched: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
    /// The plan that it followed, or a better one.
    plan: Plan,
    has_better_plan: bool,
}

impl Attempt {
    fn has_failed(&self) -> bool {
        self.answer.compiled.failure.is_some()
    }

    fn has_error(&self, parts: &[&str]) -> bool {
        let mut errors = self.diagnostics.iter().filter(|found| found.is_error());
        errors.any(|error| parts.iter().any(|part| error.message.contains(part)))
    }
}

impl Compilation<'_> {
    /// The attempt that succeeded, or else the one with the most telling errors.
    pub(super) fn best_attempt(&self, text: &Text) -> Result<(Attempt, Dependencies)> {
        let mut folders = self.options.include_dirs.clone();
        folders.retain(|folder| !self.toolkit.owns(folder));
        let dependencies = RefCell::new(Dependencies::default());
        let provides = |name: &str| self.toolkit.provides(name, &mut dependencies.borrow_mut());
        let attempt =
            |tree: &mut Tree, plan: &Plan, mut last: Option<Attempt>| -> Result<Attempt> {
                tree.lookups.is_incomplete |= self.reads_unseen_files();
                let (attempt, mut diagnostics) = log::settle(tree, |tree| {
                    let mut attempt = self.attempt(tree, plan, last.take(), &provides)?;
                    let diagnostics = std::mem::take(&mut attempt.diagnostics);
                    Ok((attempt, diagnostics))
                })?;
                log::attach_source(&mut diagnostics, tree);
                Ok(Attempt {
                    diagnostics,
                    ..attempt
                })
            };

        let mut tree = Tree::read_replacing(text, &folders, &provides, &host_headers::replaces);
        macros::guess_includes(
            &mut tree,
            &(definitions(&self.predefined()) + &self.options.define_lines()),
        );
        let mut best = attempt(&mut tree, &Plan::default(), None)?;
        let mut may_be_lenient = best.plan.way == Way::Pruned;
        if best.plan.way == Way::AsWritten && best.has_failed() && best.has_error(&LACKS) {
            may_be_lenient = best.has_error(&["JIT mode"]);
            best = attempt(
                &mut tree,
                &Plan {
                    way: Way::Pruned,
                    ..Plan::default()
                },
                None,
            )?;
        }
        for _ in 1..MAX_ROUNDS {
            if best.has_better_plan {
                best = attempt(&mut tree, &best.plan.clone(), Some(best))?;
            }
        }
        dependencies.borrow_mut().add_lookups(&tree.lookups);

        // NVRTC would take seconds to find that it cannot read Thrust's containers.
        let is_certain = best.has_error(&["<thrust/device_vector.h>", "<thrust/host_vector.h>"]);
        if may_be_lenient
            && !is_certain
            && best.has_failed()
            && !best.has_error(&["static assertion failed", "#error"])
        {
            let mut tree = Tree::read(text, &folders, &provides);
            let lenient = attempt(
                &mut tree,
                &Plan {
                    way: Way::Lenient,
                    ..Plan::default()
                },
                None,
            )?;
            dependencies.borrow_mut().add_lookups(&tree.lookups);
            if !lenient.has_failed() {
                best = lenient;
            }
        }
        Ok((best, dependencies.take()))
    }

    /// Compiles once, unless that would only repeat the `last` attempt.
    fn attempt(
        &self,
        tree: &Tree,
        plan: &Plan,
        last: Option<Attempt>,
        provides: &dyn Fn(&str) -> bool,
    ) -> Result<Attempt> {
        let mut plan = plan.clone();
        let mut assumed = self.predefined();
        assumed.extend(plan.macros.clone());
        let defines = self.options.define_lines();
        let system = if plan.names_system { SYSTEM_MACROS } else { "" };
        let predefined = definitions(&assumed) + system + &defines;
        let expansion = macros::preprocess(tree, &predefined, &self.options.instances);
        let mut outline = Outline::new(&expansion.words);
        outline.is_sound &= expansion.is_complete;

        let families = replaced_families(tree, &expansion);
        let is_for_nvcc = families.iter().any(|family| family.needs_host());
        let has_host_code = is_for_nvcc || outline.has_host_code();
        if plan.way == Way::AsWritten && has_host_code {
            plan.way = Way::Pruned;
        }
        let is_pruned = plan.way == Way::Pruned;
        let depth = match plan.way {
            Way::Pruned if has_host_code || may_have_host_code(tree, &expansion, &outline) => {
                Depth::Unreached
            }
            Way::Lenient => Depth::Unmentioned,
            _ => Depth::Nothing,
        };
        // Whoever names an instance wants that one, and should not wait for the others.
        let wants_launches =
            is_pruned && self.options.instances.is_empty() && !plan.failed_launches.contains(&None);
        let mut launched = if wants_launches {
            launches::instances(&outline)
        } else {
            Vec::new()
        };
        launched.retain(|name| {
            !plan
                .failed_launches
                .iter()
                .flatten()
                .any(|failed| failed == name)
        });
        let instances = [&self.options.instances[..], &launched].concat();
        let wanted = [&expansion.afterwards[..], &launched].concat();
        let pruned = Pruned::new(&outline, depth, &wanted, &plan.rejected);

        let has_long = is_pruned && is_for_nvcc && !plan.keeps_long_long && !cfg!(windows);
        let tokens = || {
            let more = wanted
                .iter()
                .chain([&defines])
                .flat_map(|text| lex::tokens(text));
            pruned.tokens().chain(more.map(|token| token.text))
        };
        let library = match is_pruned {
            true => standard::Library::for_code(tokens, has_long, self.toolkit, provides),
            false => standard::Library::for_files(tree, &defines),
        };
        let edits = pruned.edits();
        let mut copies: Copies = tree.render_edited(&(library.prelude + system), &edits);
        copies.headers.extend(library.headers);
        let used = is_pruned.then(|| pruned.mentioned());
        let texts = host_headers::texts(&tree.replaced, used, provides);
        copies
            .headers
            .extend((0..).map(render::replacement).zip(texts));
        let declarations = declarations::list(&outline, &["__global__"]);
        let has_int128 =
            tokens().any(|token| matches!(token, "__int128" | "__int128_t" | "__uint128_t"));
        let flags = self.flags(tree, plan.way != Way::AsWritten, has_int128);
        let request = Request::new(copies, flags, &declarations, &instances);

        let tested: Vec<&str> = expansion.tested.iter().map(|name| &**name).collect();
        let tested: Vec<_> = tested
            .into_iter()
            .filter(|name| is_pruned && self.is_toolkits_macro(name))
            .collect();
        let name = &tree.files[0].text.name;
        let answer = match last.filter(|last| last.request == request) {
            Some(last) => last.answer,
            None => self.ask(name, &request, &macro_questions(&tested))?,
        };
        let mut attempt = Attempt {
            diagnostics: answer.diagnostics.clone(),
            request,
            answer,
            declarations,
            launched,
            plan,
            has_better_plan: false,
        };
        if is_pruned {
            let has_library = families.iter().any(|&family| family != Family::System);
            attempt.has_better_plan = attempt.learn_macros(&assumed)
                || (tested.contains(&"__linux__") && attempt.learn_system())
                || (has_long && attempt.learn_int64())
                || attempt.reject(tree, &pruned, has_library)
                || attempt.give_up_launches();
        }

        let Attempt {
            diagnostics, plan, ..
        } = &mut attempt;
        if !edits.is_empty() {
            diagnostics.extend(log::unseen_in_names(tree));
        }
        diagnostics.extend(plan.warnings.iter().cloned());
        explain::rejections(diagnostics, &plan.causes);
        explain::left_out(diagnostics, tree, &expansion, &pruned);
        explain::include_chains(diagnostics, tree, &expansion, self.toolkit);
        if !outline.is_sound && has_host_code {
            explain::unpruned(diagnostics);
        }
        Ok(attempt)
    }

    /// Whether a name in a condition could be a macro of the compiler or of its headers.
    fn is_toolkits_macro(&self, name: &str) -> bool {
        let is_operator = name == "defined"
            || ["__has_", "__is_", "__VA_"]
                .iter()
                .any(|start| name.starts_with(start));
        name.is_ascii() && !is_operator && !self.options.defines.iter().any(|(own, _)| own == name)
    }
}

fn definitions(macros: &BTreeMap<String, Option<String>>) -> String {
    let define = |(name, value): (&String, &Option<String>)| {
        Some(format!("#define {name} {}\n", value.as_ref()?))
    };
    macros.iter().filter_map(define).collect()
}

/// The families of the replaced headers that the source reaches.
fn replaced_families(tree: &Tree, expansion: &Expansion) -> Vec<Family> {
    let family = |target| match target {
        Target::Replaced(index) => Some(Family::of(&tree.replaced[index].name)),
        _ => None,
    };
    expansion
        .includes
        .iter()
        .filter_map(|include| family(include.target))
        .collect()
}

/// Whether errors in code that no kernel reaches could be due to its being the host's. If not, they
/// are mistakes, and are shown.
fn may_have_host_code(tree: &Tree, expansion: &Expansion, outline: &Outline) -> bool {
    let is_standard = |target| matches!(target, Target::BuiltIn(index) if standard::has_stand_in(&tree.built_in[index]));
    outline.has_host_functions()
        || expansion
            .includes
            .iter()
            .any(|include| is_standard(include.target))
}

/// Text at which the compiler tells the value of each of these macros.
fn macro_questions(names: &[&str]) -> String {
    let question = |name: &&str| {
        format!(
            "#ifdef {name}\n#pragma message(\"{MACRO_REPORT}{name}=\" __kiln_value({name}))\n\
             #else\n#pragma message(\"{MACRO_REPORT}{name}\")\n#endif\n"
        )
    };
    if names.is_empty() {
        return String::new();
    }
    format!(
        "#define __kiln_text(...) #__VA_ARGS__\n#define __kiln_value(...) __kiln_text(__VA_ARGS__)\n\
         {}#pragma message(\"{MACRO_REPORT}end\")\n",
        String::from_iter(names.iter().map(question))
    )
}

/// Each of these improves the plan if it can, and returns whether it did.
impl Attempt {
    fn learn_macros(&mut self, assumed: &BTreeMap<String, Option<String>>) -> bool {
        let messages = self
            .answer
            .compiled
            .log
            .lines()
            .filter(|line| line.contains("message: "));
        let read = |line: &str| {
            let report = line
                .split_once(MACRO_REPORT)?
                .1
                .trim_end()
                .trim_end_matches('"');
            Some(match report.split_once('=') {
                Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
                None => (report.to_owned(), None),
            })
        };
        // The answers after the source replace those before it, unless an error ended the compile.
        let mut news: BTreeMap<_, _> = messages.filter_map(read).collect();
        let is_cut_short = self
            .answer
            .compiled
            .log
            .matches(&format!("{MACRO_REPORT}end\"\n"))
            .count()
            < 2;
        news.retain(|name, value| {
            let old = assumed.get(name).unwrap_or(&None);
            old != value && (value.is_some() || !is_cut_short)
        });
        if news.is_empty() {
            return false;
        }
        self.plan.macros.extend(news);
        self.plan.forget_declarations();
        true
    }

    fn learn_system(&mut self) -> bool {
        let is_news =
            cfg!(target_os = "linux") && !self.plan.names_system && self.has_error(&["#error"]);
        if is_news {
            self.plan.names_system = true;
            self.plan.forget_declarations();
        }
        is_news
    }

    /// The source, or an old libcu++, may declare the type as `long long` itself.
    fn learn_int64(&mut self) -> bool {
        let is_about = |found: &Diagnostic| {
            let redeclares =
                found.message.contains("redeclaration") && found.message.contains("_t\"");
            found.is_error()
                && (redeclares
                    || found
                        .file
                        .as_ref()
                        .is_some_and(|file| file.contains("cstdint")))
        };
        self.plan.keeps_long_long = self.diagnostics.iter().any(is_about);
        self.plan.keeps_long_long
    }

    fn reject(&mut self, tree: &Tree, pruned: &Pruned, has_library: bool) -> bool {
        let (before, plan) = (self.plan.rejected.clone(), &mut self.plan);
        for error in self.diagnostics.iter().filter(|found| found.is_error()) {
            // An error about `<error-type>` only follows from another, which may be elsewhere.
            if error.message.contains("<error-") {
                continue;
            }
            let file = tree
                .files
                .iter()
                .position(|file| Some(&file.text.name) == error.file.as_ref());
            let (Some(file), Some(line)) = (file, error.line) else {
                continue;
            };
            let fault = match LACKS.iter().any(|part| error.message.contains(part)) {
                true if has_library => Fault::LackOfLibrary,
                true => Fault::Lack,
                false => Fault::Other,
            };
            let at = |line, column| tree.files[file].offset_at(line, column);
            let offset = match error.column {
                Some(column) => at(line, column),
                // NVRTC 11 gives no column.
                None => {
                    let name = explain::quoted(&error.message).last();
                    pruned.find_kept(file, at(line, 1)..at(line + 1, 1), name)
                }
            };
            let Some(rejection) = pruned.reject(file, offset, fault, &mut plan.rejected) else {
                continue;
            };
            let names = rejection.names.iter().map(|&name| name.to_owned());
            plan.causes.push((names.collect(), error.clone()));
            if rejection.is_notable {
                let message = format!(
                    "this declaration is left out, as one for a host library's type: {}",
                    error.message
                );
                plan.warnings.push(Diagnostic {
                    severity: Severity::Warning,
                    message,
                    ..error.clone()
                });
            }
        }
        plan.rejected != before
    }

    /// An instance that NVRTC cannot compile must not cost the user the other kernels.
    fn give_up_launches(&mut self) -> bool {
        let is_of_instance = |error: &&Diagnostic| {
            error.message.contains("instantiation of")
                || error.file.as_deref() == Some(super::compile::NAME_EXPRESSIONS)
        };
        let mut errors = self.diagnostics.iter().filter(|found| found.is_error());
        let Some(error) = errors
            .find(is_of_instance)
            .filter(|_| !self.launched.is_empty())
        else {
            return false;
        };
        let log = &self.answer.compiled.log;
        let named: Vec<_> = self
            .launched
            .iter()
            .filter(|name| log.contains(&format!("&::{name}\n")))
            .collect();
        let subject = match &named[..] {
            [] => "the templates that host code launches are".to_owned(),
            [one] => format!("`{one}`, which host code launches, is"),
            [one, more @ ..] => format!(
                "`{one}` and {} more instances that host code launches are",
                more.len()
            ),
        };
        let message = format!("{subject} left out: {}", error.message);
        let warning = match error.file.as_deref() {
            Some(super::compile::NAME_EXPRESSIONS) => Diagnostic::new(Severity::Warning, message),
            _ => Diagnostic {
                severity: Severity::Warning,
                message,
                ..error.clone()
            },
        };
        self.plan.warnings.push(warning);
        self.plan
            .failed_launches
            .extend(named.is_empty().then_some(None));
        self.plan
            .failed_launches
            .extend(named.into_iter().cloned().map(Some));
        true
    }
}
