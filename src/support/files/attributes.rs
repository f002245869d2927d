//! Extended attributes, among which Linux keeps a file's ACL and its SELinux label.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr, listxattr};
use rustix::io::Errno;

const ACL: &CStr = c"system.posix_acl_access";
/// Linux allows no longer list of names, and no larger value.
const MAX_BYTES: usize = 64 << 10;

/// Gives `new` the attributes of the file at `old`, and no ACL but that file's.
///
/// An ACL has rights for "the file's group", so it fits only a file of the same group.
pub(super) fn copy(old: &Path, new: &File, is_group_kept: bool) -> io::Result<()> {
    // A folder's default ACL has been passed on to the new file. This fails if there is none.
    let _ = fremovexattr(new, ACL);
    let mut list = vec![0; MAX_BYTES];
    let length = match listxattr(old, &mut list) {
        Err(Errno::NOTSUP | Errno::NOSYS) => return Ok(()),
        length => length?,
    };
    let names = list[..length].split_inclusive(|byte| *byte == 0);
    let mut names: Vec<_> = names.flat_map(CStr::from_bytes_with_nul).collect();
    if names.contains(&ACL) && !is_group_kept {
        return Err(io::Error::other(
            "its group cannot be kept, and its ACL depends on that",
        ));
    }
    // The ACL comes last, since it may take away the right to set the others.
    names.sort_by_key(|name| *name == ACL);
    let mut value = vec![0; MAX_BYTES];
    for name in names {
        let copied = getxattr(old, name, &mut value)
            .and_then(|length| fsetxattr(new, name, &value[..length], XattrFlags::empty()));
        let name = name.to_string_lossy();
        // The system sets these itself, and may let nobody else do so.
        let is_the_systems = name.starts_with("security.") || name.starts_with("com.apple.");
        if let (Err(error), false) = (copied, is_the_systems) {
            let cause = format!("its attribute {name} cannot be kept: {error}");
            return Err(io::Error::new(error.kind(), cause));
        }
    }
    Ok(())
}
