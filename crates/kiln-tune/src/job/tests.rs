use std::fs;

use super::*;
use crate::space::Space;

const SAMPLE: &str = include_str!("version-1.toml");
const KERNEL_TUNER: &str = include_str!("kernel-tuner.json");

/// The plan of a job's default configuration, with the number of valid ones.
fn plan(name: &str, job: impl AsRef<[u8]>, source: &str) -> Result<(Plan, usize)> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join(name), job)?;
    fs::write(folder.path().join("blur.cu"), source)?;
    fs::write(folder.path().join("blur.h"), "UNROLL")?;
    let job = Job::open(folder.path().join(name))?;
    let space = Space::new(&job)?;
    let mut plan = job.plan(
        &job.launch,
        &space.scope(space.default_point()?),
        &Sources::read(&job)?,
    )?;
    plan.build.file.clear();
    Ok((plan, space.count()? as usize))
}

fn defines(plan: &Plan) -> Vec<String> {
    plan.build
        .defines
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect()
}

fn refusal(name: &str, job: &str, from: &str, to: &str) -> String {
    assert!(job.contains(from), "{from}");
    let message = plan(name, job.replace(from, to), "")
        .unwrap_err()
        .to_string();
    assert!(message.contains(name), "{message}");
    message
}

#[test]
fn a_job_of_the_first_version_varies_all_that_can_vary() -> Result<()> {
    let (plan, count) = plan("job.toml", SAMPLE, "T TILE\n # include \"blur.h\"")?;
    assert_eq!(count, 128 * 3 / 4);
    assert_eq!(plan.build.kernel.as_deref(), Some("blur<float, 2>"));
    // Not the template's parameters, nor those that only the job uses.
    assert_eq!(defines(&plan), ["WIDTH=1000", "UNROLL=1"]);
    assert_eq!(plan.build.flags, ["--fmad=false"]);
    assert_eq!(
        (plan.build.max_registers, plan.cache_config.as_deref()),
        (Some(32), Some("l1"))
    );
    assert_eq!(
        (plan.extent, plan.size, plan.block),
        (Extent::Cover, vec![500, 1000], Some(vec![32, 2]))
    );
    assert_eq!(plan.shared_bytes, 256);
    Ok(())
}

/// If these changed, every stored result would count as out of date.
#[test]
fn the_digests_of_the_first_version_stay() -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("blur.cu"), "T TILE")?;
    let open = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text)?;
        Job::open(folder.path().join(name))
    };
    let (ours, theirs) = (open("job.toml", SAMPLE)?, open("job.json", KERNEL_TUNER)?);
    assert_eq!(
        [
            ours.digest()?,
            theirs.digest()?,
            Sources::read(&ours)?.digest
        ],
        [
            "078c4235ecfee05d7a4ba0b0a606e426",
            "2ac57cb5a38490c4b3fa2b2fbd51df1d",
            "d4bbb137e1eeb56cf0ad3014fd5b78f5"
        ]
    );
    let renamed = open("job.toml", &SAMPLE.replace("weights", "taps"))?;
    assert_ne!(renamed.digest()?, ours.digest()?);
    Ok(())
}

#[test]
fn a_job_reads_the_same_however_it_was_saved() -> Result<()> {
    for (name, text) in [("job.TOML", SAMPLE), ("job.json", KERNEL_TUNER)] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let clean = plan(name, text, "")?;
        assert_eq!(plan(name, windows, "")?, clean);
        assert_eq!(plan(name, utf16, "")?, clean);
    }
    Ok(())
}

#[test]
fn a_typo_names_the_file_the_key_and_the_nearest_valid_one() {
    let toml = |from, to| refusal("job.toml", SAMPLE, from, to);
    assert!(toml("\nblock =", "\nblok =").contains("unknown key `blok`; did you mean `block`?"));
    assert!(toml("rtol", "rtoll").contains("`reference.rtoll`; did you mean `rtol`?"));
    assert!(toml("guided", "guidde").contains("did you mean `guided`?"));
    assert!(toml("n / TILE", "n / TIEL").contains("`cover`: in `[(n / TIEL), (n)]`: unknown name"));
    assert!(toml("n / TILE", "n / 3").contains("is not a whole number"));
    assert!(toml("version = 1", "new_key = 1\nversion = 2").contains("update it"));
    assert!(toml("[parameters]", "[parameters]\nconstraints = []").contains("move this key"));
    assert!(toml("range(1, 3)", "range(10**9)").contains("`parameters.UNROLL`"));

    let t1 = |from, to| refusal("job.json", KERNEL_TUNER, from, to);
    let message = t1("GridDivY", "GridDevY");
    assert!(
        message.contains("`KernelSpecification.GridDevY`; did you mean `GridDivY`?"),
        "{message}"
    );
    assert!(t1("\"Random\"", "\"Script\"").contains("runs no scripts"));
}

#[test]
fn kernel_tuners_problem_size_overrides_the_global_size() -> Result<()> {
    let (plan, count) = plan(
        "job.json",
        KERNEL_TUNER,
        "block_size_x block_size_z grid_size_y",
    )?;
    assert_eq!(count, 14);
    assert_eq!(
        (plan.extent, &plan.size[..]),
        (Extent::Grid, &[1000usize.div_ceil(64 * 2), 150][..])
    );
    assert_eq!(
        defines(&plan),
        ["block_size_x=64", "grid_size_y=150", "block_size_z=1"]
    );
    let input = Arg::parse("rand:1005", Path::new(""))?;
    assert_eq!(plan.args[1].form, input.form);
    assert_eq!(
        (plan.args.len(), plan.variables[0].0.as_str()),
        (3, "weights")
    );
    Ok(())
}
