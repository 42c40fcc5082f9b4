/**
 * A test for whole values, in which `*` stands for any run of characters and nothing else is special.
 * Taking the first place where each literal part fits never loses a match, so nothing is tried twice.
 */
export function wildcard(pattern: string): (value: string) => boolean {
  const [prefix = '', ...inner] = pattern.split(/\*+/);
  const suffix = inner.pop();
  if (suffix === undefined) return (value) => value === pattern;

  return (value) => {
    if (!value.startsWith(prefix) || !value.endsWith(suffix)) return false;
    let position = prefix.length;
    for (const part of inner) {
      const found = value.indexOf(part, position);
      if (found === -1) return false;
      position = found + part.length;
    }
    return position <= value.length - suffix.length;
  };
}
