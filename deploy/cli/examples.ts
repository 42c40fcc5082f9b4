import { dirname } from 'node:path';
import type { Demo } from '../../shared/controller/demo.ts';
import { collectionPath } from '../../shared/kubernetes/paths.ts';
import { Reader } from '../../shared/kubernetes/reader.ts';
import { declarations, loadDemo } from '../catalog.ts';
import { findProgram, searchPath } from '../launcher/programs.mjs';
import type { ControlPlane } from '../local/cluster/control-plane.ts';
import { waitUntil } from '../local/wait.ts';
import { shellQuote } from './terminal.ts';

/** Each controller's demo, in the embedded cluster of a run without a configuration. */
export class Examples {
  readonly #plane: ControlPlane;
  readonly #demos: ReadonlyMap<string, Demo>;

  private constructor(plane: ControlPlane, demos: ReadonlyMap<string, Demo>) {
    this.#plane = plane;
    this.#demos = demos;
  }

  static async create(plane: ControlPlane): Promise<Examples> {
    const demos = new Map(
      await Promise.all(declarations.map(async (it) => [it.name, await loadDemo(it)] as const)),
    );
    for (const { resource, object } of [...demos.values()].flatMap(({ examples }) => examples)) {
      const body = { apiVersion: resource.apiVersion, kind: resource.kind, ...object };
      await plane.api.json({
        method: 'POST',
        path: collectionPath(resource, object.metadata.namespace),
        body,
      });
    }
    return new Examples(plane, demos);
  }

  /** Gives a line for each, and whether all converged. */
  async converge(): Promise<{ lines: string[]; converged: boolean }> {
    const read = new Reader(this.#plane.api);
    const results = await Promise.all(
      [...this.#demos].map(async ([name, demo]) => {
        const converged = await waitUntil(name, () => demo.hasConverged(read), 60).then(
          () => true,
          () => false,
        );
        return { converged, line: `${converged ? '✔' : '✘ did not happen:'} ${name}: ${demo.expectation}` };
      }),
    );
    return { lines: results.map(({ line }) => line), converged: results.every(({ converged }) => converged) };
  }

  get suggestions(): string[] {
    return [...this.#demos.values()].flatMap(({ suggestions }) => suggestions);
  }
}

/** The commands that point kubectl at an embedded cluster. */
export function kubectlSetup(plane: ControlPlane, kubectl: string | undefined): string[] {
  const needsPath = kubectl !== undefined && !findProgram('kubectl', searchPath());
  return [
    `export KUBECONFIG=${shellQuote(plane.kubeconfig)}`,
    ...(needsPath ? [`export PATH=${shellQuote(dirname(kubectl))}:"$PATH"`] : []),
  ];
}
