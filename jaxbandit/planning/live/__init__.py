"""`jb.Agent`: a mechanism's own step, fed with the results of a real experiment in place of random draws."""
