//! The copies of a source and its headers that a compiler is given, and what their log says back.

use std::collections::HashMap;
use std::fmt::Write;

use crate::edits::Edits;
use crate::includes::{Computed, Target, Tree};

/// The file that diagnostics name for text that kiln puts ahead of the source.
pub const PRELUDE: &str = "<command line>";
/// The file that diagnostics name for text that kiln appends.
pub const PROBE: &str = "<kiln probe>";
/// The start of every copy's name. A backend that writes the copies to a folder finds them by it.
pub const COPY: &str = "__kiln_copy_";

const REPORT: &str = "__kiln_include ";
const UNAVAILABLE: &str = "__kiln_copy_unavailable_";

/// A source that includes nothing but the compiler's own headers and these copies.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Copies {
    pub main: String,
    /// Names and contents.
    pub headers: Vec<(String, String)>,
}

impl Copies {
    /// The logs of NVIDIA's OpenCL and of Oclgrind ignore `#line`: they count the lines of the
    /// copies, and call the source `main_name`. This turns such a place into the true one.
    pub fn relocate(&self, file: &mut String, true_line: &mut u32, main_name: &str) {
        let line = *true_line;
        let text = match self.headers.iter().find(|(name, _)| file.ends_with(name)) {
            Some((_, text)) => text,
            None if file == main_name => &self.main,
            None => return,
        };
        let before = text.lines().zip(1..line);
        for (marker, at) in before.filter_map(|(text, at)| Some((text.strip_prefix("#line ")?, at)))
        {
            let (number, name) = marker.split_once(' ').unwrap_or((marker, ""));
            let Ok(number) = number.parse::<u32>() else {
                continue;
            };
            *true_line = number.saturating_add(line - at - 1);
            if let Some(name) = name
                .strip_prefix('"')
                .and_then(|name| name.strip_suffix('"'))
            {
                *file = name.replace("\\\"", "\"").replace("\\\\", "\\");
            }
        }
    }
}

impl Tree<'_> {
    pub fn render(&self, prelude: &str) -> Copies {
        self.render_edited(prelude, &Edits::default())
    }

    /// The caller adds a header for each of [`replaced`](Tree::replaced), named by [`replacement`].
    pub fn render_edited(&self, prelude: &str, edits: &Edits) -> Copies {
        let mut main = format!("{}{prelude}", line_marker(1, PRELUDE));
        let mut headers = Vec::new();
        for index in 1..self.files.len() {
            headers.push((
                self.name_of(Target::File(index)),
                self.render_file(index, edits),
            ));
        }
        for (index, site) in self.computed.iter().enumerate() {
            headers.push((
                self.name_of(Target::Computed(index)),
                self.render_site(index, site),
            ));
        }
        let mut ending = String::new();
        if !self.computed.is_empty() {
            main += "#define __kiln_quote(...) #__VA_ARGS__\n\
                     #define __kiln_spell(...) __kiln_quote(__VA_ARGS__)\n";
            ending = line_marker(1, PRELUDE)
                + "#ifdef __kiln_unserved\n\
                   #error the compiler did not report which header a macro names\n#endif\n";
        }
        main += &self.render_file(0, edits);
        main += &ending;
        Copies { main, headers }
    }

    fn name_of(&self, target: Target) -> String {
        match target {
            Target::File(index) => format!("{COPY}{index}.h"),
            Target::Computed(index) => format!("{COPY}site_{index}.h"),
            Target::Unavailable(index) => format!("{UNAVAILABLE}{index}.h"),
            Target::Replaced(index) => replacement(index),
            Target::BuiltIn(index) => self.built_in[index].clone(),
        }
    }

    fn operand(&self, target: Target) -> String {
        match target {
            // In quotes, NVRTC would try the working folder first.
            Target::BuiltIn(_) => format!("<{}>", self.name_of(target)),
            _ => format!("\"{}\"", self.name_of(target)),
        }
    }

    fn render_file(&self, index: usize, edits: &Edits) -> String {
        let file = &self.files[index];
        let content = &*file.text.content;
        let mut edited = edits.apply(index, content);
        let mut copy = line_marker(1, &file.text.name);
        let mut done = 0;
        for site in &file.sites {
            let before = &*edited.take(done..site.operand.start);
            // The search that `include_next` asks for has been made.
            match before
                .trim_end_matches([' ', '\t', '('])
                .strip_suffix("include_next")
            {
                Some(start) => copy.extend([
                    start,
                    "include",
                    &before[start.len() + "include_next".len()..],
                ]),
                None => copy += before,
            }
            copy += &self.operand(site.target);
            copy += &"\\\n".repeat(content[site.operand.clone()].matches('\n').count());
            done = site.operand.end;
        }
        copy += &edited.take(done..content.len());
        // The second line end stops a last backslash from reaching what follows.
        copy + if content.ends_with('\n') && !content.ends_with("\\\n") {
            ""
        } else {
            "\n\n"
        }
    }

    /// At its nth visit, this reports the macro's value and includes the nth known header.
    fn render_site(&self, index: usize, site: &Computed) -> String {
        let place = line_marker(site.line, &self.files[site.file].text.name);
        let report = |visit| {
            let operand = &site.operand;
            format!("{place}#pragma message(__kiln_spell({REPORT}{index} {visit} {operand}))\n")
        };
        let mut copy = "#if 0\n".to_owned();
        for (visit, (_, target)) in site.visits.iter().enumerate() {
            let seen = format!("__kiln_visit_{index}_{visit}");
            let (report, operand) = (report(visit), self.operand(*target));
            let _ = write!(copy, "#elif !defined({seen})\n#define {seen}\n{report}");
            let _ = writeln!(copy, "{place}#include {operand}");
        }
        copy + "#else\n#define __kiln_unserved\n" + &report(site.visits.len()) + "#endif\n"
    }

    /// Reads the compiler's messages for the names of headers that macros give. Returns whether any
    /// was news, in which case the source must be compiled again.
    pub fn learn_from<'m>(&mut self, messages: impl Iterator<Item = &'m str>) -> bool {
        let served: Vec<_> = self.computed.iter().map(|site| site.visits.len()).collect();
        let mut unserved = HashMap::new();
        let mut learnt = false;
        for (site, mut visit, name) in messages.filter_map(parse_report) {
            // All visits past the known ones report the same number.
            if served.get(site) == Some(&visit) {
                let earlier = unserved.entry(site).or_insert(0);
                visit += *earlier;
                *earlier += 1;
            }
            learnt |= self.learn(site, visit, &name);
        }
        learnt
    }

    /// Rewrites a compiler's message about a copy, at a place in `file`, in terms of the user's files.
    pub fn explain(&self, message: &mut String, file: Option<&str>) {
        let index = message
            .split_once(UNAVAILABLE)
            .and_then(|(_, rest)| rest.split('.').next());
        if let Some(problem) =
            index.and_then(|index| self.problems.get(index.parse::<usize>().ok()?))
        {
            message.clone_from(problem);
        } else if (message.contains("nested too deeply") || message.contains("includes itself"))
            && let Some(cycle) = file.and_then(|name| self.cycle_through(name))
        {
            let cycle = cycle.join(" includes ");
            *message = format!("include cycle: {cycle}; add `#pragma once` or an include guard");
        }
    }
}

/// The name under which the compiler looks for the text of a replaced header.
pub fn replacement(index: usize) -> String {
    format!("{COPY}replaced_{index}.h")
}

pub fn line_marker(line: usize, name: &str) -> String {
    let name = name.replace('\\', "\\\\").replace('"', "\\\"");
    format!("#line {line} \"{name}\"\n")
}

/// Whether a compiler's message is one that kiln asked for, with the name that a macro gives.
pub fn is_report(message: &str) -> bool {
    message.contains(REPORT)
}

/// The site, the visit and the header's name in a report.
fn parse_report(message: &str) -> Option<(usize, usize, String)> {
    let (before, report) = message.split_once(REPORT)?;
    let mut report = report.lines().next()?;
    report = report
        .strip_suffix(" [-W#pragma-messages]")
        .unwrap_or(report);
    if before.ends_with('"') {
        report = report.strip_suffix('"')?;
    }
    let mut fields = report.splitn(3, ' ');
    let (site, visit) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    Some((
        site,
        visit,
        fields.next().unwrap_or_default().replace("\\\"", "\""),
    ))
}
