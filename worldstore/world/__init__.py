"""The facade. `World` is for programs that embed a world, and `gateway.Gateway` is for the adapters that serve one."""
