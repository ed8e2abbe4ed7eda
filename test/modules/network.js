import { tf } from 'finch-rl';

/** One hidden layer of sines, with a skip connection. */
export default ({ width }) => ({
  parameters: ({ inputs, outputs }) => ({
    hidden: [inputs, width],
    out: tf.zeros([width + inputs, outputs]),
    bias: [outputs],
  }),
  forward: ({ hidden, out, bias }, input) =>
    tf.add(tf.matMul(tf.concat([tf.sin(tf.matMul(input, hidden)), input], 1), out), bias),
});
