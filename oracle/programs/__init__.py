"""Programs: lists of op calls over slots, which are checked, run, traced and searched for a wrong instruction."""
