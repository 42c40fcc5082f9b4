// The peer is kube-controller-manager, whose root CA publisher puts one object in each new namespace too.
import { spawn } from 'node:child_process';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findKubernetesPrograms } from '../../deploy/local/programs/kubernetes-programs.ts';
import { configMaps } from '../../schemas/resources/core.ts';
import { roles } from '../../schemas/resources/rbac.ts';
import { median, names, Rig, timed } from './rig.ts';
import { createNamespaces, followRoles, template } from './roles.ts';

const UNLIMITED = ['--kube-api-qps=10000', '--kube-api-burst=10000'];
const PEERS_OBJECT = { resource: configMaps, name: 'kube-root-ca.crt' };

/** Times how long new namespaces take to get their objects. */
function contestant(rig, copies, stop) {
  let created = 0;
  const spread = (batch) =>
    timed(() => Promise.all([createNamespaces(rig, batch), copies.seen((created += batch.length))]));
  return { rig, spread, stop: () => (copies.close(), stop()) };
}

async function startPeer(flags) {
  const rig = await Rig.start({});
  const { controllerManager } = await findKubernetesPrograms();
  const present = await rig.follow(PEERS_OBJECT);
  const peer = spawn(
    controllerManager,
    [
      '--controllers=root-ca-certificate-publisher-controller',
      '--leader-elect=false',
      '--secure-port=0',
      `--kubeconfig=${rig.kubeconfig}`,
      `--root-ca-file=${join(dirname(rig.kubeconfig), 'apiserver.crt')}`,
      ...flags,
    ],
    { stdio: 'ignore' },
  );
  const kill = () => peer.kill('SIGKILL');
  process.on('exit', kill);
  await present.seen(5);
  present.close();
  return contestant(rig, await rig.follow(PEERS_OBJECT), () => (kill(), rig.stop()));
}

async function startOurs(report) {
  const rig = await Rig.start({ 'role-cloner': {} });
  await rig.create(roles, template('viewer'));
  await sleep(1000);
  // First, while no second shift has begun: an overlap repeats events.
  for (const [what, count] of [
    ['a new namespace alone', 1],
    ['a namespace among 500 at once', 500],
  ]) {
    await rig.quiet();
    await rig.reportCost(report, what, count, () => createNamespaces(rig, names(`counted-${count}`, count)));
  }
  await rig.quiet();
  return contestant(rig, await followRoles(rig, 'viewer'), () => rig.stop());
}

/** The median for each. They take turns, because a machine's speed drifts by more than a target's margin. */
async function inTurns(contestants, batches, rest) {
  const times = contestants.map(() => []);
  for (const batch of batches) {
    for (const [index, { spread }] of contestants.entries()) {
      times[index].push(await spread(batch));
      await rest();
    }
  }
  return times.map(median);
}

export async function namespaces(report) {
  const both = [await startOurs(report), await startPeer(UNLIMITED)];
  const [{ rig }] = both;
  const quiet = () => sleep(1000).then(() => rig.quiet());
  const singles = (prefix) =>
    inTurns(
      both,
      names(prefix, 100).map((name) => [name]),
      () => sleep(60),
    );
  await singles('warm-up');
  const alone = await singles('alone');
  await quiet();
  const together = await inTurns(
    both,
    names('burst', 7).map((burst) => names(burst, 500)),
    quiet,
  );
  await rig.reportMemory(report, 'in bursts of namespaces', 'relay', 'role-cloner');
  await Promise.all(both.map(({ stop }) => stop()));

  const limited = await startPeer([]);
  const limitedMs = await limited.spread(names('burst', 500));
  await limited.stop();
  report.ratio('New namespace to its clone, median, against the peer', ...alone, { atMost: 2.5 });
  report.ratio('500 namespaces at once, against the peer with its limit lifted', ...together, {
    atMost: 1.5,
  });
  report.ratio("The peer's default for 500 namespaces, against ours", limitedMs, together[0], { atLeast: 4 });
}
