def files_holding(folder, *words):
    """The files in which, or in whose name, any of the words occurs, in any letter case."""
    needles = [word.lower().encode() for word in words]
    contents = {path: (bytes(path) + path.read_bytes()).lower() for path in folder.rglob("*") if path.is_file()}
    return sorted(str(path) for path, content in contents.items() if any(needle in content for needle in needles))
