"""MLflow. Import it only in a child process started with `processes.child_environment`."""
