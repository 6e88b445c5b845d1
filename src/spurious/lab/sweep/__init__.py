"""Run many small jobs, on this machine or a cluster, keeping each as it ends."""
