"""The host's side: jobs, compiled programs, chunks, threads and executors."""
