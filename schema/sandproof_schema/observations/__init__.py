"""The facts a probe records, one module for each invariant that is measured inside."""
