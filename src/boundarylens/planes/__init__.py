"""The input view (Somepalli et al., 2022): decision regions on planes through three inputs."""
