ENTRIES=set()
