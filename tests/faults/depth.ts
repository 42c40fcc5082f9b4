/** `npm test` runs a quick selection of the faults, and `npm run test:faults` all of them. */
export const IS_THOROUGH = process.env.FAULTS === 'all';
