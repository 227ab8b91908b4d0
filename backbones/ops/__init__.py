"""Operations that the backbones share, in their fast forms."""
