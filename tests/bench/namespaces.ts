// The peer is kube-controller-manager, whose root CA publisher puts one object in each new namespace too.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findKubernetesPrograms } from '../../deploy/local/programs/kubernetes-programs.ts';
import { configMaps } from '../../schemas/resources/core.ts';
import { roles } from '../../schemas/resources/rbac.ts';
import { median, names, Rig, timed } from './rig.ts';
import { createNamespaces, followRoles, template } from './roles.ts';

const UNLIMITED = ['--kube-api-qps=10000', '--kube-api-burst=10000'];
const PEERS_OBJECT = { resource: configMaps, name: 'kube-root-ca.crt' };

/** Gives the median time from creating one namespace to seeing its object, and that for bursts of 500. */
async function measure(rig, copies, prefix, { singles, bursts }) {
  let created = 0;
  const spread = (batch) =>
    timed(() => Promise.all([createNamespaces(rig, batch), copies.seen((created += batch.length))]));
  const [alone, together] = [[], []];
  for (const name of names(`${prefix}-alone`, singles)) {
    alone.push(await spread([name]));
    await sleep(110);
  }
  for (const burst of names(`${prefix}-burst`, bursts)) {
    await rig.quiet();
    together.push(await spread(names(burst, 500)));
  }
  copies.close();
  // The first half warms up.
  return { singleMs: median(alone.slice(singles / 2)), burstMs: median(together) };
}

async function measurePeer(flags, sizes) {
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
  try {
    await present.seen(5);
    present.close();
    return await measure(rig, await rig.follow(PEERS_OBJECT), 'peer', sizes);
  } finally {
    peer.kill('SIGKILL');
    await once(peer, 'exit');
    await rig.stop();
  }
}

export async function namespaces(report) {
  const sizes = { singles: 200, bursts: 5 };
  const rig = await Rig.start({ 'role-cloner': {} });
  await rig.create(roles, template('viewer'));
  await sleep(1000);
  await rig.quiet();
  // First, while no second shift has begun: an overlap repeats events.
  for (const [what, count] of [
    ['a new namespace alone', 1],
    ['a namespace among 500 at once', 500],
  ]) {
    await rig.quiet();
    await rig.reportCost(report, what, count, () => createNamespaces(rig, names(`counted-${count}`, count)));
  }
  await rig.quiet();
  const ours = await measure(rig, await followRoles(rig, 'viewer'), 'ours', sizes);
  await rig.reportMemory(report, 'in bursts of namespaces', 'relay', 'role-cloner');
  await rig.stop();

  const lifted = await measurePeer(UNLIMITED, sizes);
  const limited = await measurePeer([], { singles: 0, bursts: 1 });
  report.ratio('New namespace to its clone, median, against the peer', ours.singleMs, lifted.singleMs, {
    atMost: 2.5,
  });
  report.ratio(
    '500 namespaces at once, against the peer with its limit lifted',
    ours.burstMs,
    lifted.burstMs,
    { atMost: 1.5 },
  );
  report.ratio("The peer's default for 500 namespaces, against ours", limited.burstMs, ours.burstMs, {
    atLeast: 4,
  });
}
