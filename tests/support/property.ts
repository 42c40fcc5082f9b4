import * as fc from 'fast-check';

const seed = Number(process.env.SEED ?? 20_261_225);

/** Checks a property with a fixed seed, so that a failure repeats. `SEED=7 npm test` tries other cases. */
export const holds = (property, numRuns = 300) => fc.assert(property, { seed, numRuns });

export const samples = (arbitrary, numRuns) => fc.sample(arbitrary, { seed, numRuns });
