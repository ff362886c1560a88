//! How a section hands a measurement to the process that started it.

use anyhow::Result;
use procfs::{CpuInfo, Current};

use crate::results::Measurement;

pub fn record(name: &str, measurement: Measurement) -> Result<()> {
    let processors = CpuInfo::current()?;
    let kernel = procfs::KernelVersion::current()?;
    let machine = format!(
        "{}, {} processors, Linux {}.{}",
        processors.model_name(0).unwrap_or("an unnamed model"),
        processors.num_cores(),
        kernel.major,
        kernel.minor,
    );
    let measurement = Measurement {
        machine,
        ..measurement
    };
    println!("{}", serde_json::to_string(&(name, measurement))?);
    Ok(())
}
