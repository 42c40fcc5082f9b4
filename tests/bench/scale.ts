import { setTimeout as sleep } from 'node:timers/promises';
import { roles } from '../../schemas/resources/rbac.ts';
import { objectPath } from '../../shared/kubernetes/paths.ts';
import { median, names, Rig, timed } from './rig.ts';
import { createNamespaces, spread, template, withdraw } from './roles.ts';

/** Grows the cluster to `total` namespaces besides the control plane's own four, and lets it converge. */
async function growTo(rig, all, total) {
  const added = names(`of-${total}`, total - all.length);
  await spread(rig, 'viewer', added.length, () => createNamespaces(rig, added));
  all.push(...added);
  await rig.quiet();
}

/** The median of five, since one that falls in the overlap of two shifts is reconciled twice. */
async function requestsForOneMore(rig, all) {
  const total = async () =>
    Object.values(await rig.requests('roles', 'namespaces')).reduce((sum, count) => sum + count);
  const counts = [];
  for (let run = 0; run < 5; run++) {
    const before = await total();
    await growTo(rig, all, all.length + 1);
    counts.push((await total()) - before);
  }
  return median(counts);
}

async function resync(rig) {
  const before = await rig.requests('roles', 'events');
  const times = [];
  for (let run = 0; run < 3; run++) times.push(await timed(() => rig.reconcile('role-cloner', {})));
  await rig.quiet();
  return { ms: median(times), writes: (await rig.requests('roles', 'events')).writes - before.writes };
}

async function hammer(rig, report) {
  const path = objectPath(roles, { namespace: 'kube-system', name: 'viewer' });
  const { reconciled } = await rig.ask('counts');
  const ms = await timed(async () => {
    for (const change of names('change', 1000)) {
      await rig.api.json({
        method: 'PATCH',
        path,
        contentType: 'application/merge-patch+json',
        body: { metadata: { annotations: { change } } },
      });
    }
  });
  await rig.quiet();
  const passes = (await rig.ask('counts')).reconciled - reconciled;
  const detail = `${passes} passes for ${Math.round(ms)} ms of changes`;
  report('1,000 changes to one object, reconciles a second', passes / (ms / 1000), { atMost: 5, detail });
}

export async function scale(report) {
  const rig = await Rig.start({ 'role-cloner': {} });
  const all = [];
  await rig.create(roles, template('viewer'));
  await sleep(1000);

  await growTo(rig, all, 100);
  const amongFew = await requestsForOneMore(rig, all);
  await hammer(rig, report);

  await growTo(rig, all, 1000);
  const small = await resync(rig);
  await spread(rig, 'wide', all.length, () => rig.create(roles, template('wide')));
  await withdraw(rig, 'wide');
  const relayMiB = await rig.peakMiB('relay');

  await growTo(rig, all, 10_000);
  const amongMany = await requestsForOneMore(rig, all);
  const large = await resync(rig);
  const detail = `${amongMany} against ${amongFew}, with the one that creates it`;
  report('Requests for a new namespace among 10,000, against among 100', amongMany / amongFew, {
    atMost: 1,
    detail,
  });
  report.ratio('Resync of 10,000 converged namespaces, against 1,000', large.ms, small.ms, { atMost: 12 });
  report('Cluster writes in those resyncs', small.writes + large.writes, { atMost: 0 });

  await rig.reportMemory(report, 'with 10,000 namespaces', 'relay', 'role-cloner');
  const grown = await rig.peakMiB('relay');
  report("The relay's memory at 10,000 namespaces, against 1,000", grown / relayMiB, {
    atMost: 1.2,
    detail: `${Math.round(grown)} MiB against ${Math.round(relayMiB)} MiB`,
  });
  await rig.stop();
}
