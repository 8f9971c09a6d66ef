/** Layout: the pieces of a mapping, linked to the bases that they share, and checked against each other. */

import { rowMajorStrides } from "../core/shape.js";
import { type Base, COPIES, joined, liveSize, type Piece, type Pieces, sizeOf } from "./pieces.js";

/** A piece in its place: a digit of `parent`'s position, worth `weight`, that steps along `child`. */
export interface Link extends Piece {
  readonly parent: LayoutNode;
  readonly weight: number;
  /** Undefined for copies. */
  readonly child: LayoutNode | undefined;
}

/** A base in one layout. */
export interface LayoutNode {
  readonly base: Base;
  /** The digits of its position, major first. */
  readonly digits: Link[];
  /** The pieces that are cut from it, anywhere in the layout, by falling stride. */
  readonly uses: Link[];
}

function linkUp(pieces: Pieces): LayoutNode[] {
  const nodes: LayoutNode[] = [];
  const shared = new Map<string, LayoutNode>();
  const add = (base: Base): LayoutNode => {
    const parent: LayoutNode = { base, digits: [], uses: [] };
    const weights = rowMajorStrides(base.pieces.map(({ size }) => size));
    nodes.push(parent);
    for (const [index, piece] of base.pieces.entries()) {
      const link = { ...piece, parent, weight: weights[index], child: nodeFor(piece) };
      parent.digits.push(link);
      link.child?.uses.push(link);
    }
    return parent;
  };
  const nodeFor = ({ base, stride, size }: Piece): LayoutNode | undefined => {
    if (base === COPIES) return undefined;
    // A whole term with no axis, such as `3 # 4`, has nothing to do with another that looks the same.
    if (base.names.length === 0 && stride === 1 && size >= base.extent) return add(base);
    const node = shared.get(base.key) ?? add(base);
    shared.set(base.key, node);
    return node;
  };
  add({ key: "", extent: sizeOf(pieces), pieces, names: [], height: Number.MAX_SAFE_INTEGER });
  for (const { uses } of nodes) uses.sort((a, b) => b.stride - a.stride);
  return nodes.sort((a, b) => b.base.height - a.base.height);
}

function contains(outer: Base, inner: Base): boolean {
  return outer.key === inner.key || outer.pieces.some(({ base }) => contains(base, inner));
}

export class Layout {
  readonly size: number;
  /** The root first, and each node before those that it steps along. */
  readonly nodes: readonly LayoutNode[];

  constructor(readonly pieces: Pieces) {
    this.size = sizeOf(pieces);
    this.nodes = linkUp(pieces);
  }

  /** Why the pieces cannot stand together, if they cannot. */
  get conflict(): string | undefined {
    const groups = this.nodes.slice(1).flatMap(({ base }) => (base.pieces.length > 1 ? [base] : []));
    for (const [index, outer] of groups.entries()) {
      for (const other of groups.slice(index + 1)) {
        const name = outer.names.find((candidate) => other.names.includes(candidate));
        if (name !== undefined && !contains(outer, other)) return `axis ${name} is in two different groups`;
      }
    }
    for (const { base, uses } of this.nodes) {
      if (!uses.some((use, index) => index > 0 && uses[index - 1].stride < use.stride * liveSize(use))) continue;
      if (base.axis !== undefined) return `two pieces of axis ${base.axis} overlap`;
      return `two pieces of ${base.names.length > 0 ? `the group of ${base.names.join(", ")}` : "one term"} overlap`;
    }
    return undefined;
  }

  /** False only if no position is padding. */
  get mayPad(): boolean {
    const last = (uses: readonly Link[]): number => uses.reduce((sum, use) => sum + use.stride * (use.size - 1), 0);
    return this.nodes.some(({ base, uses }) => last(uses) >= base.extent);
  }

  /** Whether some digit only repeats the values. */
  get hasCopies(): boolean {
    return this.nodes.some(({ digits }) => digits.some(({ base }) => base === COPIES));
  }

  /**
   * The same digits with the pieces of each base side by side, so that tiles join up and groups open. `order` lists
   * the digits of this layout as they lie in that one. Undefined if nothing would join.
   */
  untiled(): { layout: Layout; order: number[] } | undefined {
    const { pieces } = this;
    const first = pieces.map(({ base }) => pieces.findIndex((piece) => piece.base.key === base.key));
    const order = [...pieces.keys()].sort((a, b) => first[a] - first[b] || pieces[b].stride - pieces[a].stride);
    const sorted = order.map((index) => pieces[index]);
    const result = joined(sorted);
    return result.every((piece, index) => piece === sorted[index]) ? undefined : { layout: new Layout(result), order };
  }

  /** A layout that holds the same coordinates, with as few tiles as can be. */
  get simplest(): Layout {
    return this.untiled()?.layout.simplest ?? this;
  }
}
