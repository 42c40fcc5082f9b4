import { PubSub } from '@google-cloud/pubsub';
import { PUSH_PATH } from '../../shared/runtime/names.ts';
import { codeOf } from '../../shared/support/errors.ts';
import { startFirestore } from '../stand-ins/firestore/server.ts';
import { serveGrpc, type StandIn } from '../stand-ins/grpc.ts';
import { startPubSub } from '../stand-ins/pubsub/server.ts';

export const PROJECT = 'demo';

const [NOT_FOUND, ALREADY_EXISTS] = [5, 6];

export interface GoogleServices {
  readonly addresses: Readonly<Record<'pubsub' | 'firestore' | 'logging', string>>;
  /** What points a process's client libraries at them, and at nothing else. */
  readonly env: NodeJS.ProcessEnv;
  readonly pubsub: PubSub;
  /** Creates a topic with a push subscription to a function. */
  route(topic: string, functionUrl: string): Promise<void>;
  stop(): Promise<void>;
}

/** Starts the stand-ins, except where the environment names one of Google's emulators. */
export async function startGoogleServices(): Promise<GoogleServices> {
  process.env.METADATA_SERVER_DETECTION = 'none';
  process.env.no_grpc_proxy = '127.0.0.1,localhost';
  const emulator = (address: string | undefined): StandIn | undefined =>
    address ? { address, stop: () => undefined } : undefined;
  const servers = {
    pubsub: emulator(process.env.PUBSUB_EMULATOR_HOST) ?? (await startPubSub()),
    firestore: emulator(process.env.FIRESTORE_EMULATOR_HOST) ?? (await startFirestore()),
    // Functions log to standard output, and none calls the Logging API, so every call is UNIMPLEMENTED.
    logging: await serveGrpc([]),
  };
  const pubsub = new PubSub({ projectId: PROJECT, apiEndpoint: servers.pubsub.address, emulatorMode: true });

  return {
    addresses: {
      pubsub: servers.pubsub.address,
      firestore: servers.firestore.address,
      logging: servers.logging.address,
    },
    env: { PUBSUB_EMULATOR_HOST: servers.pubsub.address, FIRESTORE_EMULATOR_HOST: servers.firestore.address },
    pubsub,
    async route(topic, functionUrl) {
      // An emulator may still hold both from an earlier run, with another port.
      await pubsub.createTopic(topic).catch(ignoring(ALREADY_EXISTS));
      await pubsub.subscription(topic).delete().catch(ignoring(NOT_FOUND));
      await pubsub.createSubscription(topic, topic, {
        pushConfig: { pushEndpoint: functionUrl + PUSH_PATH },
        ackDeadlineSeconds: 90,
        retryPolicy: { minimumBackoff: { seconds: 1 }, maximumBackoff: { seconds: 4 } },
      });
    },
    async stop() {
      await pubsub.close();
      for (const server of Object.values(servers)) server.stop();
    },
  };
}

function ignoring(code: number): (error: unknown) => void {
  return (error) => {
    if (codeOf(error) !== code) throw error;
  };
}
