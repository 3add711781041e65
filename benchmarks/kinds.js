// Latent kinds in WebPPL, for own_theories.py. Each line of input is a job, as JSON.
let webppl;
try {
  webppl = require("webppl");
} catch {
  process.exit(0);
}

const program = `
var job = globalStore.job;
var logLikelihood = function(powers) {
  return sum(map(function(trial) {
    var fails = 0.95 * product(map(function(i) { return 1 - powers[i]; }, trial[0]));
    return Math.log(trial[1] ? 1 - fails : fails);
  }, job.trials));
};
var model = function() {
  var seat = function(powers, sizes, kindPowers) {
    if (powers.length === job.count) { return powers; }
    var kind = discrete(sizes.concat(1));
    if (kind === sizes.length) {
      var power = uniformDraw([0.1, 0.5, 0.9]);
      return seat(powers.concat(power), sizes.concat(1), kindPowers.concat(power));
    }
    return seat(powers.concat(kindPowers[kind]), plain.grown(sizes, kind), kindPowers);
  };
  var powers = seat([], [], []);
  factor(job.javascript ? plain.logLikelihood(powers, job.trials) : logLikelihood(powers));
  return powers;
};
var options = job.steps
  ? {method: "MCMC", samples: job.steps / 10, lag: 9, burn: job.steps / 10}
  : {method: "enumerate", strategy: "depthFirst"};
var posterior = Infer(options, model);
plain.means(posterior);
`;

// What makes no random choice can be plain JavaScript, which runs faster than WebPPL's own code.
global.plain = {
  grown: (sizes, kind) => sizes.map((size, i) => size + (i === kind)),
  logLikelihood(powers, trials) {
    let total = 0;
    for (const [placed, lit] of trials) {
      const fails = placed.reduce((p, i) => p * (1 - powers[i]), 0.95);
      total += Math.log(lit ? 1 - fails : fails);
    }
    return total;
  },
  means(posterior) {
    const rows = Object.values(posterior.getDist());
    return rows[0].val.map((_, i) => rows.reduce((sum, row) => sum + row.prob * row.val[i], 0));
  },
};

const compiled = webppl.compile(program);
console.log("ready");
require("readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const answer = (_, means) => console.log(JSON.stringify(means));
    webppl.prepare(compiled, answer, { initialStore: { job: JSON.parse(line) } }).run();
  });
