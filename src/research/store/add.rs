//! The archiver's way into the store. It only adds files, and too often to build each partition anew as a commit does.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use anyhow::Context;

use super::commit::columns_of;
use super::decode::Stored;
use super::draft::DraftFile;
use super::{Sealed, Store, layout};

impl Store {
    /// Adds the rows whose events are not stored yet.
    pub fn add(&self, draft: &Sealed) -> anyhow::Result<()> {
        let (workshop, _lock) = (draft.dir.path(), self.lock().with_context(|| self.cannot_write())?);
        self.check_series_of(draft.files.iter())?;
        let (columns, mut partitions) = (columns_of(draft.files.iter())?, BTreeMap::<_, Vec<_>>::new());
        for file in &draft.files {
            let partition = self.dir.join(layout::partition(&file.table, &file.instrument, file.day));
            partitions.entry(partition).or_default().push(file);
        }
        // Whatever takes room on the disk comes first, so that a full one leaves the store as it was.
        let aside = |number: usize| workshop.join(number.to_string());
        for (number, (partition, files)) in partitions.iter().enumerate() {
            put_aside(files, partition, &aside(number))
                .with_context(|| format!("cannot update {}", partition.display()))?;
        }
        for (number, partition) in partitions.keys().enumerate() {
            move_all(&aside(number), partition).with_context(|| format!("cannot add to {}", partition.display()))?;
        }
        self.write_views(columns, false, workshop).with_context(|| self.cannot_write())
    }
}

/// Makes the folder `aside`, with those rows of `files` that `partition` lacks.
fn put_aside(files: &[&DraftFile], partition: &Path, aside: &Path) -> anyhow::Result<()> {
    let stored = layout::parts(partition)?;
    fs::create_dir(aside)?;
    for file in files {
        let (span, mut known) = (file.part().span(), foldhash::HashSet::default());
        for rival in stored.iter().filter(|part| part.touches(&span)) {
            known.extend(Stored::open(&rival.path)?.moments(&file.recv_times)?);
        }
        if known.is_empty() {
            file.move_into(aside)?;
        } else {
            Stored::open(&file.path)?.cut(aside, |moment| !known.contains(&moment))?;
        }
    }
    Ok(())
}

fn move_all(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to)?;
    for path in layout::entries(from)? {
        fs::rename(&path, to.join(path.file_name().unwrap_or_default()))?;
    }
    File::open(to)?.sync_all()
}
