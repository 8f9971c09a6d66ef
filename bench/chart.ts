/** The README's chart: each row's speed against its fastest peer, as bars on a logarithmic scale. */

const [LABELS, PLOT, LINE, TOP] = [215, 440, 17, 34];
const TICKS = [0.5, 1, 2, 4, 8];

export function chart(rows: readonly (readonly [name: string, ratio: number])[]): string {
  const [least, most] = [TICKS[0], TICKS[TICKS.length - 1]];
  const x = (ratio: number): number =>
    Math.round(LABELS + (PLOT * Math.log(Math.min(most, Math.max(least, ratio)) / least)) / Math.log(most / least));
  const bottom = TOP + LINE * rows.length;
  const ticks = TICKS.map(
    (tick) =>
      `<path d="M${x(tick)} ${TOP}V${bottom}" stroke="${tick === 1 ? "#555" : "#ddd"}"/><text x="${x(tick)}" y="${bottom + 14}" text-anchor="middle">${tick}×</text>`,
  );
  const bars = rows.map(([name, ratio], index) => {
    const y = TOP + LINE * index;
    const [left, right] = [Math.min(x(1), x(ratio)), Math.max(x(1), x(ratio))];
    const bar = `<rect x="${left}" y="${y + 2}" width="${right - left}" height="${LINE - 4}" fill="${ratio >= 1 ? "#2a7ab0" : "#d1603d"}"/>`;
    return `<text x="${LABELS - 8}" y="${y + 12}" text-anchor="end">${name}</text>${bar}<text x="${right + 4}" y="${y + 12}">${ratio.toFixed(2)}</text>`;
  });
  const title = "axten's speed over the fastest peer of each row, in float32 on the CPU";
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${LABELS + PLOT + 45}" height="${bottom + 24}" font-family="sans-serif" font-size="12">
<title>${title}</title><rect width="100%" height="100%" fill="#fff"/><text x="${LABELS}" y="20" font-size="13">${title}</text>
${[...ticks, ...bars].join("\n")}
</svg>
`;
}
