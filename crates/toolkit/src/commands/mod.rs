//! A file for each command.

pub mod act;
pub mod audit;
pub mod catch_up;
pub mod check;
pub mod completions;
pub mod console;
pub mod demo;
mod departure;
pub mod dev;
pub mod doctor;
pub mod drill;
pub mod emulate;
pub mod erase;
pub mod events;
pub mod export;
pub mod import;
pub mod init;
pub mod listen;
pub mod pause;
pub mod providers;
pub mod refused;
mod remarks;
pub mod route;
pub mod secret;
pub mod send;
pub mod status;
mod subject;
pub mod verify;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use hooklatch::config::{Config, ConfigError};
use http::Uri;

const DEFAULT_PORT: u16 = 8787;

#[derive(Args)]
pub struct ConfigFile {
    /// The configuration file
    #[arg(
        long = "config",
        value_name = "FILE",
        env = "HOOKLATCH_CONFIG",
        default_value = "hooklatch.toml"
    )]
    path: PathBuf,
}

impl ConfigFile {
    fn load(&self, environment: &str) -> Result<Config, ConfigError> {
        Config::load(&self.path, environment)
    }
}

/// A file's bytes, or for `-` those of standard input.
fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes).map(|_| bytes),
        _ => std::fs::read(path),
    };
    read.with_context(|| format!("cannot read {}", path.display()))
}

fn whole_url(text: &str) -> Result<Uri> {
    let url = text.trim().parse::<Uri>().ok();
    url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
        .context("write a whole URL, like http://127.0.0.1:3000/webhooks")
}

/// Ends at Ctrl-C.
async fn interrupted() -> Result<()> {
    Ok(tokio::signal::ctrl_c().await?)
}
