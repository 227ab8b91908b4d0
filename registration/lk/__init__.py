"""PointNetLK: Lucas-Kanade iterations on a backbone's features."""
