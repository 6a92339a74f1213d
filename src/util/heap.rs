//! Giving free memory back to the system. An outage leaves a dozen connections hanging, and glibc
//! would keep their room for good.

use std::time::Duration;

use tokio::sync::Notify;

/// Connections close in bursts, and an HTTP health check closes one each time.
const BETWEEN_TRIMS: Duration = Duration::from_secs(5);

static FREED: Notify = Notify::const_new();

/// Kept beside a connection's buffers. While none is closed, nothing wakes to trim.
pub struct TrimWhenDropped;

impl Drop for TrimWhenDropped {
    fn drop(&mut self) {
        FREED.notify_one();
    }
}

/// Not for the election's thread, which then waits only while its own small arena is swept. Clients
/// decide how large the others are.
pub async fn keep_trimmed() {
    loop {
        FREED.notified().await;
        tokio::time::sleep(BETWEEN_TRIMS).await;
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        #[allow(unsafe_code)]
        // SAFETY: it takes malloc's own locks, and touches only memory that is free.
        unsafe {
            libc::malloc_trim(0)
        };
        tracing::debug!("trimmed the heap");
    }
}
