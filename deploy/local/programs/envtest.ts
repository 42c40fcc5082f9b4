import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'yaml';
import { messageOf } from '../../../shared/support/errors.ts';
import { cacheDirectory, SetupError } from '../../launcher/programs.mjs';
import { runInstaller, withProgress } from '../../launcher/progress.mjs';

const OFFICIAL_INDEX =
  'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml';

interface Download {
  readonly hash: string;
  readonly selfLink: string;
}

/** The cached folder of the official envtest release, checked against the SHA-512 in its index. */
export async function envtestRelease(release: string, index = OFFICIAL_INDEX): Promise<string> {
  const folder = join(cacheDirectory(), `envtest-${release}`);
  if (existsSync(folder)) return folder;
  await withProgress(`Downloading envtest ${release}`, async () => {
    const { hash, selfLink } = newestPatch((await download(index)).toString(), release);
    const archive = await download(selfLink);
    if (createHash('sha512').update(archive).digest('hex') !== hash) {
      throw new SetupError(`${selfLink} does not have the checksum that the release index gives.`);
    }
    await unpack(archive, folder);
  });
  return folder;
}

function newestPatch(index: string, release: string): Download {
  const platform = `${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const { releases } = parse(index) as { releases: Record<string, Record<string, Download>> };
  const newest = Object.keys(releases)
    .filter((version) => version.startsWith(`v${release}.`))
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((version) => releases[version]?.[`envtest-${version}-${platform}.tar.gz`])
    .find(Boolean);
  if (!newest) throw new SetupError(`envtest has no release of Kubernetes ${release} for ${platform}.`);
  return newest;
}

async function download(url: string): Promise<Buffer> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(600_000) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    throw new SetupError(`cannot download ${url}: ${messageOf(error)}`);
  }
}

async function unpack(archive: Buffer, folder: string): Promise<void> {
  await mkdir(cacheDirectory(), { recursive: true });
  const scratch = await mkdtemp(`${folder}-`);
  try {
    await writeFile(join(scratch, 'envtest.tar.gz'), archive);
    await runInstaller('tar', ['-xzf', 'envtest.tar.gz'], { cwd: scratch });
    await rename(join(scratch, 'controller-tools/envtest'), folder);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
