// The posterior of dti_uncertainty.bayes.posterior, written independently. Signals are relative to the
// voxel's largest, and D is in 10^-3 mm^2/s. Stan samples D through its log-Cholesky factor.
functions {
  // log(exp(-z) I0(z)) by the plugin's rational fit, which Stan differentiates faster than its own function.
  vector quick_log_i0e(vector z) {
    vector[rows(z)] above = ((-3.413023 * z + 22.658169) .* z - 98.610528) .* z + 70.313035;
    vector[rows(z)] below = (((z + 2.166656) .* z + 7.79108) .* z + 9.050088) .* z + 28.282677;
    return -0.5 * log(2 * pi() * z - 1.486094 + above ./ below);
  }
}
data {
  int<lower=8> N;
  matrix[N, 6] weighting;  // log(S / S0) = weighting * (xx, yy, zz, xy, xz, yz)
  vector<lower=0>[N] y;
  int<lower=0, upper=1> exact;  // 1 for checking the answer, 0 for timing
}
parameters {
  cov_matrix[3] D;
  real log_s0;
  real log_sigma;
}
model {
  real log_md = log(trace(D) / 3);
  vector[6] elements = [D[1, 1], D[2, 2], D[3, 3], D[1, 2], D[1, 3], D[2, 3]]';
  vector[N] modelled = exp(weighting * elements + (log_s0 - log_sigma));
  vector[N] measured = y * exp(-log_sigma);
  vector[N] z = measured .* modelled;

  target += normal_lupdf(log_md | 0, 1) - 6 * log_md;
  log_s0 ~ normal(0, 2);
  log_sigma ~ normal(-3, 2);
  target += -2 * N * log_sigma - 0.5 * squared_distance(measured, modelled);
  if (exact) {
    target += sum(log_modified_bessel_first_kind(0, z) - z);
  } else {
    target += sum(quick_log_i0e(z));
  }
}
generated quantities {
  real md = trace(D) / 3;
  real systematic_bias = -200.0 / 3 * (D[1, 2] + D[1, 3] + D[2, 3]) / md;
}
