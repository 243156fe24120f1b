"""Find the conditions under which a fault shows, and test them before anyone reads them."""
